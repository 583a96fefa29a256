title: The mean and the mean square of a bounded vector
claim: The mean and the mean square of theta can be estimated at rate 1/n, unlike its mean absolute value.
replicates: 10000
variables:
  B: 1
require: [B > 0]
grid:
  n: {from: 1e2, to: 1e8, points: 7}
theta:
  - use: sequence.constant
    worst_over: {value: [0, B]}
  - {use: sequence.constant, value: B, alternating: true}
model: sequence.gaussian
estimators:
  mean: sequence.mean
  mean_partial: {use: sequence.mean, cutoff: ceil(sqrt(n)), expect: slower}
  mean_square:
    use: sequence.mean_square
    override: &square             # these two estimate the mean square
      loss: sequence.loss_for_mean_square
      lower_bound: sequence.mean_square_bound
  mean_square_uncorrected:
    use: sequence.mean_square
    corrected: false
    expect: slower
    override: *square
loss: sequence.loss_for_mean
rate: 1/n
lower_bound: sequence.mean_bound
