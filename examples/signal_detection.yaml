title: The least signal that a test can detect
claim: >-
  On a Sobolev ellipsoid of smoothness 1, the least detectable norm is of order sigma^(4/5). A test
  that keeps as many coefficients as estimation does needs sigma^(2/3).
replicates: 4000
grid:
  sigma: {from: 1e-2, to: 1e-5, points: 4}
variables:
  detect: ceil(sigma^(-4/5))      # the best cutoff for testing
  estimate: ceil(sigma^(-2/3))    # and for estimation
  length: detect + 1
solve: {for: rho, between: [1e-6, 1], scale: log, target: 0.5}
theta:
  use: signal_detection.py:hidden
  worst_over: {J: [detect + 1, estimate + 1]}   # just past each cutoff
model: signal_detection.py:observe
estimators:
  tuned: {use: signal_detection.py:chi_square, D: detect}
  estimation: {use: signal_detection.py:chi_square, D: estimate, expect: slower}
losses:
  power: {use: measures.rejection_rate, worst: least}
rate: sigma^(4/5)
