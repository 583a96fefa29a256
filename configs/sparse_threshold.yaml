title: Thresholding a 1-sparse vector
claim: One spike hidden among n noisy coordinates costs log(n)/n, and thresholding attains that.
replicates: 20000
variables:
  C: 1
  sigma: 1/sqrt(n)
  threshold: sigma*sqrt(2*log(n))
grid:
  n: {from: 1e3, to: 1e12, points: 10}
theta:
  use: sequence.sparse_spikes     # one spike of height min(C, amplitude*threshold)
  worst_over:                     # each estimator is judged at its own worst height
    amplitude: [0.75, 0.875, 1, 1.5, 2, 3, C/threshold]
model: sequence.gaussian          # Y = theta + sigma*Z
estimators:
  hard: sequence.hard_threshold
  soft: sequence.soft_threshold
  hard_low:                       # a control: too much noise gets through
    use: sequence.hard_threshold
    threshold: sigma*sqrt(1.5*log(n))
    expect: slower
loss: squared_error
rate: log(n)/n
along: log(n)                     # on this axis, losing the logarithm moves the slope by 1
fit: C >= 2*threshold             # a smaller C caps the risk
lower_bound: sequence.sparse_bound
