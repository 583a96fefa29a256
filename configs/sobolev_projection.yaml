title: Projection on a Sobolev ellipsoid
claim: >-
  On a Sobolev ellipsoid of smoothness s the minimax risk has order sigma^(4s/(2s+1)).
  Keeping the first N coordinates attains it.
replicates: 2000
variables:
  s: 1
  M: 1
  N: max(1, round((2*s*M/sigma^2)^(1/(2*s+1))))
  length: 4*N
  too_few: round((M/sigma^2)^(0.6/(2*s+1)))
  too_many: round((M/sigma^2)^(1.5/(2*s+1)))
require: [s > 0, M > 0, sigma > 0]
grid:
  sigma: {from: 1e-2, to: 1e-6, points: 9}
theta:
  use: sequence.sobolev_spike
  worst_over:                     # N + 1 is worst for `projection`; the others catch a short cutoff
    position: {use: sequence.spike_positions, cutoff: N}
model: sequence.gaussian
estimators:
  projection: {use: sequence.projection, cutoff: N}
  oversmoothed: {use: sequence.projection, cutoff: too_few, expect: slower}
  undersmoothed:
    use: sequence.projection
    cutoff: too_many
    expect: slower
    override:                     # it keeps more coordinates than the others observe
      model:
        use: sequence.gaussian
        coordinates: max(length, too_many)
loss: sequence.squared_distance
rate: M^(1/(2*s+1)) * sigma^(4*s/(2*s+1))
lower_bound: sequence.sobolev_bound
