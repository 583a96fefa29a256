title: Double robustness
claim: >-
  Outcome regression needs the right outcome model, and weighting the right propensity model. AIPW
  is consistent with either.
replicates: 1500
grid:
  n: [250, 1000, 4000, 16000]
  q: {levels: {right: 2, wrong: 1}}     # the degree of the outcome model
  r: {levels: {right: 2, wrong: 1}}     # and of the propensity model
theta: doubly_robust.py:population
model: doubly_robust.py:observe
steps:                                  # each is fitted once per replicate
  regression: {use: doubly_robust.py:fit_outcomes, degree: q}
  propensity: {use: doubly_robust.py:fit_propensity, degree: r}
estimands:
  ATE: doubly_robust.py:true_ate
  ATT: doubly_robust.py:true_att
estimators:
  outcome:
    use: doubly_robust.py:outcome
    expect: matches if q == 2 else slower
  ipw:
    use: doubly_robust.py:ipw
    expect: matches if r == 2 else slower
  aipw:
    use: doubly_robust.py:aipw
    expect: matches if q == 2 or r == 2 else slower
losses:
  bias: measures.bias
  mse:
    use: measures.mse
    override: {rate: 1/n, tolerance: 0.1}
