title: The sample size of a t-test
claim: For 80% power at the 5% level, each group needs about 15.7/effect^2 observations.
replicates: 10000                 # the most for one solution
grid:
  effect: [0.1, 0.2, 0.5, 0.8]
solve: {for: n, between: [2, 5000], scale: log, target: 0.8, whole: true}
theta: sample_size.py:shift
model: sample_size.py:groups
estimators:
  t_test: sample_size.py:t_test
  first_ten:                      # a control: more data do not help it
    use: sample_size.py:t_test
    most: 10
    expect: no_crossing
losses:
  power: measures.rejection_rate
curves:
  normal formula: 15.7/effect^2
rate: 1/effect^2
tolerance: 0.1
