title: The integral of a density's squared derivative
claim: >-
  With a bounded second derivative, the split-sample estimator of the integral of (f')^2 attains
  the minimax absolute error n^(-4/9). The plug-in estimator is slower.
replicates: 2000
grid:
  n: {from: 8^4, to: 8^9, points: 6}
require:
  - c2 > 0
variables:
  c2: 1000  # large, so that the variance's 1/n term does not bend the slope
  derivative: 1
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
      rate: n^(-8/9)
      lower_bound: {use: density.derivative_mixture, power: 2}
rate: n^(-4/9)
lower_bound: density.derivative_mixture
