title: Pinsker's constant
claim: >-
  On a Sobolev ellipsoid a linear estimator attains the minimax risk with its sharp constant.
  Blockwise James-Stein approaches that constant without knowing the ellipsoid.
replicates: 4000
variables:
  s: 1
  M: 1
  P: (M*(2*s+1))^(1/(2*s+1)) * (s/(s+1))^(2*s/(2*s+1))
  N: max(1, round((2*s*M/sigma^2)^(1/(2*s+1))))
require: [s > 0, M > 0, sigma > 0]
grid:
  sigma: {from: 1e-2, to: 1e-6, points: 9}
theta:
  - sequence.pinsker_profile
  - use: sequence.pinsker_spike
    worst_over: {position: [1, N + 1]}
model: sequence.gaussian
estimators:
  pinsker: sequence.pinsker
  block_james_stein: sequence.block_james_stein
  # Two controls with the right rate and the wrong constant.
  projection: {use: sequence.projection, cutoff: N, expect: miss}
  pinsker_wide: {use: sequence.pinsker, stretch: 2^s, expect: miss}
loss: sequence.squared_distance
rate: sigma^(4*s/(2*s+1))
constant: {value: P, tolerance: 0.01}
lower_bound: sequence.pinsker_bound
