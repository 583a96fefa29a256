title: The entropy of a large alphabet
claim: >-
  On k symbols the plug-in entropy has a squared error of order (k/n)^2 + log(k)^2/n. The
  Miller-Madow correction removes the first term.
replicates: 5000
variables: {k: 1000}
grid:
  n: {from: 1e4, to: 1e7, points: 7}
theta: plug_in_entropy.py:one_heavy
model: plug_in_entropy.py:counts
estimators:
  plug_in: plug_in_entropy.py:plug_in
  miller_madow:
    use: plug_in_entropy.py:corrected
    override: {rate: 1/n}
  subsample:                      # a control: it uses too few of the draws
    use: plug_in_entropy.py:subsampled
    draws: floor(100*sqrt(n))
    expect: slower
loss: plug_in_entropy.py:entropy_error
rate: [(k/n)^2, log(k)^2/n]       # a sum, in which each term has a free constant
