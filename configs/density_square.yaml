title: The integral of a density's square
claim: >-
  The split-sample estimator of the integral of f^2 has the parametric rate n^(-1/2).
  Plugging in the best estimate of the density is slower.
replicates: 1000
grid:
  n: {from: 8^4, to: 8^9, points: 6}
require:
  - c2 > 0
variables:
  c2: 1000  # the bound on the second derivative
  derivative: 0
  h: 2*(c2^2*n)^(-2/9)
theta:
  use: density.lipschitz_derivative_wave
  worst_over:
    k: [1, ceil(sqrt(2*c2)/(2*pi)), ceil(0.8/(2*pi*h)), ceil(1.6/(2*pi*h)), ceil(3.2/(2*pi*h))]
model: density.sample
estimators:
  bickel_ritov:
    use: density.bickel_ritov
    periodic: true
  plug_in:  # at the bandwidth that is best for the density itself
    use: density.plug_in
    periodic: true
    h: (c2^2*n)^(-1/5)
    expect: slower
losses:
  absolute_error: density.functional_absolute_error
  squared_error:
    use: density.functional_squared_error
    override:
      rate: 1/n
      lower_bound: {use: density.square_two_points, power: 2}
rate: n^(-1/2)
fit: 1/n <= h <= 1/(2*pi)  # the kernel passes the lowest wave, and the 1/n term leads the variance
lower_bound: density.square_two_points
