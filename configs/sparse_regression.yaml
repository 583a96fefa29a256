title: Sparse linear regression on a Gaussian design
claim: >-
  With s of p coefficients nonzero, best subset and the lasso have an l2 error of order
  sigma sqrt(s log(p/s) / n). The logarithm is the price of not knowing the support.
seed: 1
replicates: 1000
variables:
  sigma: 0.25
  radius: 1
  L: log((p - s/2) / s)
cases:
  - {n: 64, p: 1024, s: 2}
  - {n: 128, p: 1024, s: 2}
  - {n: 256, p: 1024, s: 2}
  - {n: 512, p: 1024, s: 2}
  - {n: 1000, p: 1024, s: 2}
  - {n: 512, p: 1024, s: 1}
  - {n: 512, p: 1024, s: 3}
  - {n: 512, p: 1024, s: 4}
  - {n: 512, p: 1024, s: 5}
  - {n: 128, p: 160, s: 2}
  - {n: 128, p: 400, s: 2}
  - {n: 128, p: 4096, s: 2}
require:
  - p > n >= s + 2
  - p >= 4*s
  - sigma*sqrt(s*L/n) < radius   # beyond this, the radius caps the risk
theta:
  use: highdim.sparse_signal
  worst_over:
    regime: [near, far]          # zero does well at `near` alone; `far` alone hides the logarithm
model: highdim.random_design
estimators:
  best_subset: highdim.best_subset
  lasso:
    use: highdim.lasso
    penalty: sigma*sqrt(2*L/n)
    override: {replicates: 3000}    # its ratio bends at small n, so a few points carry the slope
  oracle:                        # a control: it knows the support, so its risk is free of L
    use: highdim.oracle
    expect: miss
    override: {replicates: 20000}   # its loss varies most, and costs least
loss: highdim.l2_error
rate: sigma*sqrt(s*L/n)
along: [n, s, L]                 # in a fit on the whole rate, n would hide a wrong power of L
tolerance: [0.05, 0.15, 0.25]    # exact best subset gives out before s and L are asymptotic
fit: sigma*sqrt(s*L/n) < radius/3   # or even `far` is too small to detect
lower_bound: highdim.sparse_regression_bound
curves:
  restricted_spread:             # the restricted eigenvalues close on 1 at the same rate
    use: highdim.restricted_spread
    sparsity: 2*s
