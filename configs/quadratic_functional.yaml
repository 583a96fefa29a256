title: The elbow of the quadratic functional
claim: >-
  The sum of theta_i^2 can be estimated at rate 1/n when the smoothness s is at least 1/4,
  and only at rate n^(-8s/(1+4s)) below that.
replicates: 10000
variables:
  M: 1
  sigma: 1/sqrt(n)
  m: max(1, round((2*s*M^2*n^2)^(1/(1+4*s))))
  length: 4*m
require: [s > 0, M > 0]
grid:
  n: {from: 1e3, to: 1e9, points: 7}
  s: [0.1, 0.15, 0.2, 0.25, 0.5, 1]
theta:
  use: sequence.sobolev_spike
  worst_over:                     # the spike at m + 1 gives the slow rate, and that at 1 gives 1/n
    position: {use: sequence.spike_positions, cutoff: m}
model: sequence.gaussian
estimators:
  unbiased: {use: sequence.sum_of_squares, cutoff: m}
  short_cutoff:                   # a control: tuned for estimating theta itself
    use: sequence.sum_of_squares
    cutoff: max(1, round((2*s*M*n)^(1/(2*s+1))))
    expect: slower if s < 1/2 else matches
  uncorrected:                    # a control: the noise is not subtracted
    use: sequence.sum_of_squares
    cutoff: m
    corrected: false
    expect: slower if s < 3/4 else matches
loss: sequence.loss_for_sum_of_squares
rate: n^(-min(1, 8*s/(1+4*s)))
fit: m >= 2                       # before that, the whole ellipsoid is lost in the noise
lower_bound: sequence.sum_of_squares_bound
