"""A first study, small enough to read at once and to rewrite."""

_CONFIG = """\
title: Estimating the centre of a normal sample
claim: The mean and the median both have a squared error of order 1/n.
replicates: 2000                  # or {precision: 0.02}, to stop at a standard error of 2%

variables:                        # constants and formulas; functions receive them by name
  mu: 1
  sigma: 2
grid:                             # every combination is run
  n: {from: 16, to: 4096, points: 5}

theta: FILE:truth
model: FILE:observe
estimators:
  mean: FILE:mean
  median: FILE:median
  wasteful:                       # a control: the study must be able to tell a bad estimator
    use: FILE:mean_of_first
    count: ceil(sqrt(n))
    expect: slower
loss: squared_error               # `simstudy list measures` has bias, coverage and power

rate: 1/n                         # the claim to test; without it, slopes are only reported
# rate: {at_most: 1/n}            # an upper bound; [1/n, 1/n^2] is a sum with free constants
# settle: {up_to: 1e6}            # stop when each verdict is clear, and extend n if it is not
"""

_CODE = '''\
"""The study's functions. Parameters after the leading ones come from the config, by name."""

import numpy as np


def truth(mu):
    """Return theta: a number, an array or anything else."""
    return mu


def observe(theta, rng, n, sigma):
    """Return one data set, drawn with the NumPy generator rng."""
    return rng.normal(theta, sigma, size=n)


def mean(data):
    return data.mean()


def median(data):
    return np.median(data)


def mean_of_first(data, count):
    return data[:count].mean()
'''


def files(code_file: str) -> tuple[str, str]:
    """Return the config and the code."""
    return _CONFIG.replace("FILE", code_file), _CODE
