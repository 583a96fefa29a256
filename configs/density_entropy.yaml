title: Density estimation from a net of the Lipschitz class
claim: >-
  A net of log size about 1/epsilon gives the rate n^(-2/3), both to its most likely member
  and to the mean of its Bayes predictive densities.
replicates: 100
grid:
  n: {from: 8^4, to: 8^8, points: 5}  # the depth is a staircase in n, so n steps by factors of 8
require:
  - L > 0
variables:
  L: 8
  depth: max(1, ceil(log2(L^2*n)/3) - 1)
theta:
  use: density.lipschitz_wave
  worst_over:
    k: [ceil(L/pi), floor(2^depth/4) + 1, 2^depth/2]
model: density.sample
estimators:
  skeleton: density.tree_skeleton
  bayes_predictive: density.tree_bayes_predictive
  fixed_net:
    use: density.tree_skeleton
    depth: max(1, ceil(log2(L^2*8^4)/3) - 1)
    expect: slower
loss: density.integrated_squared_error
rate: n^(-2/3)
fit: depth >= 2  # before the net starts to grow, the risk is that of a fixed model
lower_bound: density.lipschitz_assouad
