title: Three limit laws
claim: >-
  The uniform maximum's scaled error tends to Exp(1), and its bootstrap version does not. A
  studentised mean nears the normal law at the rate n^(-1/2).
replicates: 400000                # noise hides distances under 1.36/sqrt(replicates)
grid:
  n: [20, 80, 320, 1280]
theta: limit_laws.py:one
model: limit_laws.py:uniform
loss: {use: limit_laws.py:scaled_gap, law: expon}
estimators:
  maximum: limit_laws.py:maximum
  bootstrap:                      # a control: it has an atom at 0
    use: limit_laws.py:resampled
    expect: miss
    override:
      loss: {use: limit_laws.py:resampled_gap, law: expon}
      replicates: 10000
  student:
    use: limit_laws.py:mean_and_se
    override:
      model: limit_laws.py:exponential
      loss: {use: limit_laws.py:pivot, law: norm}
      summary: distance
      rate: n^-0.5
      tolerance: 0.1
