title: Thresholding a sparse covariance matrix
claim: >-
  With k nonzero covariances per row, thresholding has a squared spectral error of order
  k^2 log(p) / n. The error of the sample covariance grows with p instead.
seed: 1
replicates: 100
variables:
  u: sqrt(log(p) / n)
cases:
  - {n: 4096, p: 512, k: 4}
  - {n: 65536, p: 512, k: 4}
  - {n: 1048576, p: 512, k: 4}
  - {n: 65536, p: 2048, k: 4}
  - {n: 65536, p: 8192, k: 4}
  - {n: 65536, p: 32768, k: 4}
  - {n: 65536, p: 131072, k: 4}
  - {n: 65536, p: 8192, k: 2}
  - {n: 65536, p: 8192, k: 8}
  - {n: 65536, p: 8192, k: 15}
  - {n: 65536, p: 8192, k: 28}
  - {n: 65536, p: 512, k: 2}
  - {n: 65536, p: 512, k: 8}
require:
  - 1 <= k < p
  - 2*u < 1                      # or the threshold would remove the diagonal
theta:
  use: highdim.block_covariance
  worst_over:
    regime: [near, far]          # at `near` alone, the identity matrix would pass
model: highdim.gaussian_sample
estimators:
  threshold:
    use: highdim.threshold_covariance
    threshold: 2*u
  sample:                        # a control: its risk grows with p, whatever k is
    use: highdim.sample_covariance
    where: p <= 2048             # beyond, its dense matrix takes too long
    expect: miss
loss: highdim.squared_spectral_error
rate: (k + 1)^2 * log(p) / n     # k + 1 counts the diagonal, whose error matters at small k
along: [n, k+1, log(p)]
tolerance: [0.05, 0.15, 0.2]     # k and log(p) cannot grow far enough for 0.1
lower_bound: [highdim.hidden_block_bound, highdim.hidden_rows_bound]
