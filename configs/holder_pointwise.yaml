title: Regression at a point over a Hölder class
claim: >-
  The minimax squared error at a point is of order n^(-2s/(2s+1)). A local polynomial of the right
  degree attains it, also at the boundary, where the Nadaraya-Watson estimator does not.
seed: 1
replicates: 20000
variables:
  s: 2
  L: 5
  x0: 0
  l: ceil(s) - 1
  nu: (n*L^2)^(1/(2*s + 1))
  inside: 0 < x0 < 1
  h: (l + 1)/nu if inside else 2*(l + 1)/nu   # an end point has only half a window
grid:
  n: {from: 2^8, to: 2^16, points: 9}
require:
  - 0 < s <= 12
  - L > 0
  - 0 <= x0 <= 1
  - n*h > ((l + 1)/2 if inside else l + 1)   # the window must hold l + 1 observations
theta: regression.cusp
model: regression.fixed_design
estimators:
  local_polynomial:
    use: regression.local_polynomial
    degree: l
  local_linear:
    use: regression.local_linear
    where: n*h > (1 if inside else 2)
    expect: matches if 1 < s <= 2 else any
  nadaraya_watson:   # inside the interval its symmetric weights are worth one more degree
    use: regression.nadaraya_watson
    expect: matches if s <= 1 else (slower if s >= 2 and (x0 == 0 or x0 == 1) else any)
  fixed_bandwidth:   # a control that stays at twice the bandwidth of n = 256
    use: regression.local_polynomial
    degree: l
    h: 2*h*(n/256)^(1/(2*s + 1))
    expect: slower
loss: regression.squared_error_at
rate: n^(-2*s/(2*s + 1))
fit: h <= (min(x0, 1 - x0) if inside else 1)   # the rate needs a window that fits in [0, 1]
lower_bound: regression.pointwise_le_cam
