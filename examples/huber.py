import numpy as np
import pandas as pd


def slope():
    return 2.0


def observe(theta, rng, n):
    x = rng.standard_normal(n)
    return pd.DataFrame({"x": x, "y": theta * x + rng.standard_t(5, n)})


def least_squares(data):
    return np.polyfit(data["x"], data["y"], 1)[0]
