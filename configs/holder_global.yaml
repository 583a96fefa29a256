title: Integrated error of regression over a Hölder class
claim: >-
  The minimax integrated squared error is of order n^(-2s/(2s+1)). Many hypotheses prove it, by
  Assouad's or Fano's method, while two hypotheses stall at 1/n.
seed: 1
replicates: 100   # enough for the local fits, whose shortcut averages over the noise by formula
variables:
  s: 2
  L: 50
  nu: (n*L^2)^(1/(2*s + 1))
  h: 2/nu
  m: max(1, floor(nu/(2*pi)))
  points: 512 if m < 64 else 16*m
grid:
  n: {from: 2^9, to: 2^15, points: 7}
require:
  - 0 < s <= 12
  - L > 0
  - 2*m < n        # or there are more coefficients than observations
  - 8*m < points   # the loss must resolve every candidate wave
theta:
  use: regression.wave
  worst_over:
    k: {use: regression.frequencies, m: m}
model: regression.random_design
estimators:
  local_polynomial:
    use: regression.local_polynomial
    degree: ceil(s) - 1
    guard: 0.1   # without it, a nearly empty window makes the risk infinite
    fill: 0
  projection:
    use: regression.projection
    override:
      replicates: 500
      fit: m >= 2   # before m starts to grow, the risk is that of a fixed model
  fixed_bandwidth:   # a control that stays at twice the bandwidth of n = 512
    use: regression.local_polynomial
    degree: ceil(s) - 1
    h: 2*h*(n/512)^(1/(2*s + 1))
    guard: 0.1
    fill: 0
    expect: slower
loss: regression.integrated_squared_error
rate: n^(-2*s/(2*s + 1))
lower_bound: regression.global_assouad
curves:
  fano:
    use: regression.global_fano
    expect: any   # it uses so few bumps here that its slope is no test of the rate
  two_points:
    use: regression.global_le_cam
    expect: faster if s <= 7 else any   # beyond, 1/n is within the tolerance of the rate
