"""A trial's data in pandas, with three analyses from statsmodels."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf


def effect():
    return 0.4


def observe(theta, rng, n):
    frame = pd.DataFrame({"arm": np.arange(n) % 2, "age": rng.normal(50, 10, n)})
    frame["site"] = rng.choice(["north", "south", "west"], n)
    frame["y"] = theta * frame.arm + 0.03 * frame.age + rng.standard_t(5, n)
    return frame


def _of_the_arm(fit):
    return {"estimate": fit.params["arm"], "se": fit.bse["arm"]}


def unadjusted(data):
    return _of_the_arm(smf.ols("y ~ arm", data).fit())


def adjusted(data):
    return _of_the_arm(smf.ols("y ~ arm + age + site", data).fit(cov_type="HC3"))


def robust(data):
    return _of_the_arm(smf.rlm("y ~ arm + age + site", data).fit())


ANALYSES = unadjusted, adjusted, robust
