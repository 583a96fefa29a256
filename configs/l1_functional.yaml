title: The mean absolute value of a bounded vector
claim: >-
  The mean of |theta_i| can be estimated only at rate (log log n / log n)^2.
  Simulation confirms the exact risk up to n = 1e12, and the exact risk confirms the rate beyond.
replicates: 4000
variables:
  K0: floor(log(n)/(2*log(log(n))))
  beta: 0.2801694990              # Bernstein's constant
require: [n >= 16]
grid:
  n: [1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12,
      1e20, 1e30, 1e50, 1e75, 1e100, 1e150, 1e200, 1e300]
simulate: n <= 1e12               # past that, risks are computed and not simulated
fit: K0 >= 4                      # before that, rounding takes up to half of K0 away
theta:
  - use: sequence.constant
    alternating: true
    worst_over: {value: [0, 1]}
  - use: sequence.moment_matching
    worst_over: {parity: [0, 1]}
model: sequence.gaussian
estimators:
  hermite:
    use: sequence.hermite
    K: K0
    override: {constant: beta^2}
  hermite_best:                   # without K, the degree with the least worst-case risk
    use: sequence.hermite
    expect: any                   # its ratio to the rate still falls at n = 1e300
  hermite_fixed: {use: sequence.hermite, K: 1, expect: slower}
  plug_in:
    use: sequence.mean_abs
    expect: slower
    override: {simulate: false}   # it has no shortcut, and would need all n observations
loss: sequence.loss_for_mean_abs
rate: (log(log(n))/log(n))^2
along: log(n)
rivals: [1/log(n)^2]
lower_bound: sequence.mean_abs_bound
curves:                           # judged too, so that the rate is held from below as well
  two_priors: sequence.mean_abs_bound
