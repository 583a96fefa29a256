"""The estimators called directly, against the fastest other code that gives the same answer."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from KDEpy import FFTKDE, NaiveKDE
from sklearn.linear_model import Lasso
from sklearn.neighbors import KernelDensity
from statsmodels.nonparametric.kde import KDEUnivariate
from statsmodels.nonparametric.kernel_regression import KernelReg
from threadpoolctl import threadpool_limits

from benchmarks.baselines import highdim as highdim_script
from benchmarks.timing import Row, best_of, faster, seconds
from simstudy import density, highdim, regression

Action = Callable[[], Any]


def _against(
    work: str, ours: Action, others: dict[str, Action], tolerance: float, least: float = 2
) -> Row:
    expected = ours()
    agreeing = {
        name: other
        for name, other in others.items()
        if np.abs(other() - expected).max() <= tolerance * np.abs(expected).max()
    }
    times = {}
    for name, action in {"ours": ours, **agreeing}.items():
        calls = math.ceil(0.05 / seconds(action))
        times[name] = best_of(5, partial(_repeat, action, calls))[0] / calls
    fastest = min(agreeing, key=times.__getitem__)
    return faster(f"{work}; {fastest}", times["ours"], times[fastest], least)


def _repeat(action: Action, calls: int) -> None:
    for _ in range(calls):
        action()


def _kernel_density(n: int, rng: np.random.Generator) -> Row:
    x, h = rng.standard_normal(n), n**-0.2

    def statsmodels() -> Any:
        return KDEUnivariate(x).fit(bw=h, gridsize=2048, cut=6)

    grid = statsmodels().support
    others: dict[str, Action] = {
        "KDEpy": lambda: FFTKDE(bw=h).fit(x).evaluate(grid),
        "statsmodels": lambda: statsmodels().density,
    }
    if n <= 1000:
        others["KDEpy, naive"] = lambda: NaiveKDE(bw=h).fit(x).evaluate(grid)
        others["scikit-learn"] = lambda: np.exp(
            KernelDensity(bandwidth=h).fit(x[:, None]).score_samples(grid[:, None])
        )
    return _against(f"`kde`, n = {n:,}", lambda: density.kde(x, h=h)(grid), others, 1e-3)


def _bounded_kernel_density(n: int, rng: np.random.Generator) -> Row:
    x, h = rng.standard_normal(n), 2 * n**-0.2
    grid = np.linspace(x.min() - h, x.max() + h, 2048)
    # KDEpy's bandwidth is the kernel's standard deviation.
    others = {"KDEpy": lambda: FFTKDE("epa", bw=h / math.sqrt(5)).fit(x).evaluate(grid)}
    work = f"`kde`, epanechnikov, n = {n:,}"
    return _against(work, lambda: density.kde(x, h=h, kernel="epanechnikov")(grid), others, 1e-3)


def _banded_local_linear(x: Any, y: Any, points: Any, h: float) -> Any:
    """The method of the `holder_global` script, which has no function for it alone."""
    order = np.argsort(x)
    x, ones_y, fits = x[order], np.column_stack([np.ones(len(x)), y[order]]), []
    for block in np.array_split(points, math.ceil(len(points) / 32)):
        low, high = np.searchsorted(x, [block[0] - h, block[-1] + h])
        u = x[low:high] / h - block[:, None] / h
        weights = np.maximum(1 - u * u, 0)
        s0, t0 = (weights @ ones_y[low:high]).T
        weights *= u
        s1, t1 = (weights @ ones_y[low:high]).T
        s2 = np.einsum("ij,ij->i", weights, u)
        fits.append((s2 * t0 - s1 * t1) / (s0 * s2 - s1 * s1))
    return np.concatenate(fits)


def _local_polynomial(n: int, rng: np.random.Generator) -> Iterator[Row]:
    x, h, points = rng.random(n), 0.5 * n**-0.2, np.linspace(0, 1, 256)
    y = np.sin(6 * x) + rng.standard_normal(n)

    def ours(kernel: Any) -> Any:
        return regression.local_polynomial((x, y), h=h, kernel=kernel)(points)

    rivals: dict[str, dict[str, Action]] = {
        "epanechnikov": {"the script's method": partial(_banded_local_linear, x, y, points, h)},
        "gaussian": {"statsmodels": lambda: KernelReg(y, x, "c", bw=[h]).fit(points)[0]},
    }
    for kernel, others in rivals.items():
        work = f"`local_polynomial`, {kernel}, n = {n:,}"
        yield _against(work, partial(ours, kernel), others, 1e-6)


def _sparse_data(n: int, p: int, s: int, rng: np.random.Generator) -> tuple[Any, Any]:
    x = np.asfortranarray(rng.standard_normal((n, p)))
    return x, x[:, :s].sum(axis=1) * 0.3 + rng.standard_normal(n)


def _lassos(data: tuple[Any, Any], penalty: float, tol: float) -> dict[str, Action]:
    return {
        name: partial(
            lambda model: model.fit(*data).coef_,
            Lasso(penalty, fit_intercept=False, tol=tol, precompute=gram, copy_X=False),
        )
        for name, gram in (("scikit-learn", False), ("scikit-learn with its Gram matrix", True))
    }


def _lasso(n: int, p: int, s: int, rng: np.random.Generator, least: float = 2) -> Row:
    data, penalty = _sparse_data(n, p, s, rng), math.sqrt(2 * math.log(p) / n)
    work, others = f"`lasso`, {n:,} × {p:,}, {s} signals", _lassos(data, penalty, 1e-7)
    return _against(work, partial(highdim.lasso, data, penalty=penalty), others, 1e-3, least)


def _correlated_lasso(n: int, p: int, s: int, rng: np.random.Generator) -> Row:
    """Many nonzeros, with scikit-learn asked for about the same accuracy."""
    x = highdim.correlated_design(rng, n=n, p=p, correlation=0.8)
    y = x[:, rng.choice(p, s, replace=False)] @ rng.normal(0, 0.3, s) + rng.standard_normal(n)
    penalty = math.sqrt(math.log(p) / n) / 2
    work = f"`lasso`, {n:,} × {p:,}, {s} signals, correlation 0.8"
    ours = partial(highdim.lasso, (x, y), penalty=penalty)
    return _against(work, ours, _lassos((x, y), penalty, 1e-12), 1e-8, least=1)


def _best_subset(n: int, p: int, s: int, rng: np.random.Generator) -> Row:
    x, y = data = _sparse_data(n, p, s, rng)

    def script() -> Any:
        support, estimate = highdim_script._best_support(x, y, s), np.zeros(p)
        estimate[support] = np.linalg.lstsq(x[:, support], y)[0]
        return estimate

    work = f"`best_subset`, {n:,} × {p:,}, s = {s}"
    return _against(work, partial(highdim.best_subset, data, s=s), {"the script": script}, 1e-8)


def direct_calls() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for n in (100, 10**4, 10**6):
            yield _kernel_density(n, rng)
        yield _bounded_kernel_density(10**5, rng)
        for n in (200, 10**5):
            yield from _local_polynomial(n, rng)
        for size in ((50, 20, 3), (256, 1024, 4), (1000, 5000, 30), (5000, 1000, 30)):
            yield _lasso(*size, rng)
        yield _lasso(5000, 1000, 600, rng, least=1)
        for size in ((50, 20, 3), (256, 1024, 2), (2000, 500, 2), (256, 400, 3)):
            yield _best_subset(*size, rng)
        for size in ((1000, 2500, 250), (5000, 1000, 600)):
            yield _correlated_lasso(*size, rng)
