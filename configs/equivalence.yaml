title: Regression, white noise and the Gaussian sequence
claim: >-
  One estimator has the same risk in all three experiments. Le Cam's distance between regression and
  white noise vanishes for s > 1/2, and does not at s = 1/2.
seed: 1
replicates: 10000
variables:
  s: 0.75
  L: 1
  nu: (n*L^2)^(1/(2*s + 1))
  m: max(1, floor(nu/(2*pi)))
  # The bounds on the distance follow a power of n only while they are far below 1.
  distance_is_power: s == 0.5 or (s > 0.5 and L*1024^(0.5 - s) <= 0.5)
grid:
  n: {from: 2^10, to: 2^18, points: 9}
require:
  - 0 < s <= 1
  - L > 0
  - 8*m < n
theta:
  use: regression.aliased_wave
  worst_over:
    k: {use: regression.frequencies, m: m}
model: regression.fixed_design
estimators:
  regression: regression.projection
  sequence:
    use: regression.sequence_projection
    override: {model: regression.gaussian_sequence, lower_bound: regression.global_assouad}
  white_noise:
    use: regression.white_noise_projection
    override: {model: regression.white_noise, lower_bound: regression.global_assouad}
  fixed_cutoff:   # a control whose cut-off does not grow
    use: regression.projection
    m: 1
    expect: slower
loss: regression.series_squared_error
rate: n^(-2*s/(2*s + 1))
fit: m >= 2   # before m starts to grow, the risk is that of a fixed model
lower_bound: regression.fixed_design_assouad
curves:
  le_cam_upper:
    use: regression.le_cam_distance_upper
    expect: matches if distance_is_power else any
    override: {rate: n^(1/2 - s), fit: null}
  le_cam_lower:
    use: regression.le_cam_distance_lower
    expect: matches if distance_is_power else any
    override: {rate: n^(1/2 - s), fit: null}
  regression_gap:
    use: regression.regression_gap
    override: {rate: n^(-2*s)}
