"""A study by hand: `python joblib_script.py ESTIMATOR FOLDER N...` saves the losses and a plot."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import real_estimators
from joblib import Parallel, delayed

REPLICATES = 1000
name, folder, *sizes = sys.argv[1:]
sizes = [int(n) for n in sizes]
truth, model, power = real_estimators.STUDIES[name]
theta, estimator = truth(), getattr(real_estimators, name)


def loss(n, replicate):
    rng = np.random.default_rng([n, replicate])
    return np.sum((estimator(model(theta, rng, n), rng, n) - theta) ** 2)


jobs = (delayed(loss)(n, replicate) for n in sizes for replicate in range(REPLICATES))
losses = np.reshape(Parallel(n_jobs=-1)(jobs), (len(sizes), REPLICATES))
risks = losses.mean(axis=1)
print("slope", np.polyfit(np.log(sizes), np.log(risks), 1)[0], "against", power)
np.save(f"{folder}/losses.npy", losses)
plt.loglog(sizes, risks, "o-")
plt.savefig(f"{folder}/risks.pdf")
