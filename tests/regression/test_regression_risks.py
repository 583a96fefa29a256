"""Exact risks, shortcuts and bounds, against full simulation and known values."""

import inspect
from math import ceil, floor, pi

import numpy as np
import pytest
from scipy import stats

from simstudy import regression as r
from simstudy._core.declare import NotApplicable, declared_for, mark_of
from simstudy.regression.functions import Bump

CUSP, WAVE = r.cusp(s=2, L=5, x0=0), r.wave(s=2, L=50, k=1)
ALIASED = r.aliased_wave(s=0.5, L=20, k=2, n=24)
ISE, SERIES = r.integrated_squared_error, r.series_squared_error


def call(function, *leading, **offered):
    names = inspect.signature(function).parameters
    return function(*leading, **{name: offered[name] for name in offered if name in names})


def declared(kind, theta, model, estimator, loss, **values):
    taken = {name for f in (model, estimator, loss) for name in inspect.signature(f).parameters}
    values = {name: values[name] for name in taken & values.keys()}
    return [
        (call(each.function, theta, estimator=estimator, loss=loss, **values), each.loss)
        for each in declared_for(model, estimator, loss)
        if each.kind == kind
    ]


def exact(*case, **values):
    ((risk, _),) = declared("exact", *case, **values)
    return risk


def full_losses(theta, model, estimator, loss, size, **values):
    data = call(model, theta, np.random.default_rng(0), size=size, **values)
    return call(mark_of(loss, "twin"), call(estimator, data, **values), theta, **values)


def shortcut_losses(theta, model, estimator, loss, size, **values):
    for sampler, drawn in declared("shortcut", theta, model, estimator, loss, **values):
        draws = sampler.draw(np.random.default_rng(1), size)
        yield draws if drawn else call(mark_of(loss, "twin"), draws, theta, **values)


def slope(sizes, risks):
    return np.polyfit(np.log(sizes), np.log(risks), 1)[0]


def cutoff(n, s, L):
    return max(1, floor(r.Holder(s, L).resolution(n) / (2 * pi)))


LOCAL = {"n": 40, "h": 0.4, "x0": 0.1, "sigma": 0.5}
FOURIER = {"n": 24, "m": 3, "sigma": 0.7}
NORMAL_CASES = [
    ((CUSP, r.fixed_design, r.local_polynomial, r.squared_error_at), LOCAL | {"degree": 3}),
    ((CUSP, r.fixed_design, r.nadaraya_watson, r.squared_error_at), LOCAL | {"design_a": 2}),
    ((np.exp, r.fixed_design, r.local_linear, r.absolute_error_at), LOCAL | {"kernel": "gaussian"}),
    (
        (CUSP, r.given_design, r.local_linear, r.absolute_error_at),
        LOCAL | {"design": [0.4, 0, 0.3]},
    ),
    *(
        ((theta, model, estimator, loss), FOURIER | {"refine": 2})
        for theta, loss in [(ALIASED, SERIES), (ALIASED, ISE), (CUSP, SERIES), (np.exp, ISE)]
        for model, estimator in [
            (r.fixed_design, r.projection),
            (r.white_noise, r.white_noise_projection),
            (r.gaussian_sequence, r.sequence_projection),
        ]
    ),
]
OTHER_CASES = [
    ((CUSP, r.fixed_design, r.local_linear, r.squared_error_at), LOCAL | {"noise": "exponential"}),
    ((WAVE, r.fixed_design, r.local_polynomial, ISE), LOCAL | {"degree": 2, "noise": "laplace"}),
    ((WAVE, r.fixed_design, r.local_linear, ISE), LOCAL | {"h": 0.03, "fill": 0.5}),
    ((ALIASED, r.fixed_design, r.projection, SERIES), FOURIER | {"noise": "uniform"}),
    ((WAVE, r.random_design, r.projection, ISE), FOURIER),
    ((np.exp, r.random_design, r.projection, SERIES), FOURIER | {"noise": "rademacher"}),
]


@pytest.mark.slow
@pytest.mark.parametrize(("case", "values"), NORMAL_CASES + OTHER_CASES)
def test_exact_risk_is_the_mean_of_the_full_path(case, values):
    losses = full_losses(*case, 20000, **values)
    assert exact(*case, **values) == pytest.approx(losses.mean(), abs=4 * stats.sem(losses))
    planted = exact(*case, **values | {"sigma": 1.3 * values["sigma"]})
    assert planted != pytest.approx(losses.mean(), abs=4 * stats.sem(losses))


@pytest.mark.slow
@pytest.mark.parametrize(("case", "values"), NORMAL_CASES)
def test_shortcut_has_the_law_of_the_full_path(case, values):
    losses = full_losses(*case, 10000, **values)
    drawn = list(shortcut_losses(*case, 10000, **values))
    assert drawn
    assert min(stats.ks_2samp(losses, each).pvalue for each in drawn) > 1e-4
    for planted in shortcut_losses(*case, 10000, **values | {"sigma": 1.3 * values["sigma"]}):
        assert stats.ks_2samp(losses, planted).pvalue < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "loss", "extra"),
    [
        (r.local_polynomial, ISE, {"degree": 2, "noise": "laplace"}),
        (r.nadaraya_watson, ISE, {"design_a": 2, "design_b": 2, "h": 0.1}),
        (r.local_linear, r.squared_error_at, {"h": 0.2}),
    ],
)
def test_averaging_over_the_noise_keeps_the_mean(estimator, loss, extra):
    case, values = (
        (WAVE, r.random_design, estimator, loss),
        LOCAL | {"guard": 0.3, "fill": 0} | extra,
    )
    losses = full_losses(*case, 1500, **values)
    (drawn,) = shortcut_losses(*case, 500, **values)
    (planted,) = shortcut_losses(*case, 500, **values | {"sigma": 0.8})
    margin = 4 * np.hypot(stats.sem(losses), stats.sem(drawn))
    assert abs(drawn.mean() - losses.mean()) < margin < abs(planted.mean() - losses.mean())


POINTWISE = (CUSP, r.fixed_design, r.local_polynomial, r.squared_error_at)


@pytest.mark.parametrize(
    ("kind", "case", "values", "why"),
    [
        ("shortcut", POINTWISE, LOCAL | {"noise": "t5"}, "only if the noise is"),
        ("shortcut", POINTWISE, LOCAL | {"h": 0.001}, "not defined"),
        ("exact", POINTWISE, LOCAL | {"h": -1}, "must be positive"),
        ("exact", POINTWISE, LOCAL | {"n": 2**40}, "every design point"),
        ("exact", (np.zeros(3), *POINTWISE[1:]), LOCAL, "must be callable"),
        ("exact", (WAVE, r.fixed_design, r.projection, ISE), FOURIER | {"m": 12}, "from 0 to 11"),
        ("exact", (WAVE, r.random_design, r.projection, ISE), FOURIER | {"points": 6}, "fewer"),
        (
            "shortcut",
            (WAVE, r.fixed_design, r.projection, ISE),
            FOURIER | {"noise": "t3"},
            "only if",
        ),
    ],
)
def test_stepping_aside(kind, case, values, why):
    with pytest.raises(NotApplicable, match=why):
        declared(kind, *case, **values)


def test_exact_risk_at_extreme_bandwidths():
    x = np.arange(1, 41) / 40
    line = np.linalg.pinv(np.vander(x - 0.1, 2))[1]
    expected = (line @ CUSP(x) - CUSP(0.1)) ** 2 + 0.25 * line @ line
    assert exact(*POINTWISE, **LOCAL | {"h": 1e200}) == pytest.approx(expected)
    assert exact(*POINTWISE, **LOCAL | {"h": 1e-9, "fill": 1}) == pytest.approx(
        (CUSP(0.1) - 1) ** 2
    )


def test_pointwise_reference_values():
    values = {"n": 4096, "h": 4 / r.Holder(2, 5).resolution(4096), "x0": 0}
    assert exact(*POINTWISE, **values) == pytest.approx(0.004873520677, rel=1e-9)
    flat = exact(CUSP, r.fixed_design, r.nadaraya_watson, r.squared_error_at, **values)
    assert flat == pytest.approx(0.6831369071, rel=1e-9)
    assert r.pointwise_le_cam(n=4096, s=2, L=5, x0=0) == pytest.approx(0.0005753554077, rel=1e-9)


def test_global_reference_values():
    values = {"n": 4096, "h": 2 / r.Holder(2, 50).resolution(4096), "guard": 0.1, "fill": 0}
    (drawn,) = shortcut_losses(WAVE, r.random_design, r.local_polynomial, ISE, 1000, **values)
    assert drawn.mean() == pytest.approx(0.0027061, abs=4 * np.hypot(stats.sem(drawn), 2.6e-7))
    risk = exact(
        r.wave(s=2, L=50, k=5), r.random_design, r.projection, ISE, n=4096, m=4, points=512
    )
    assert risk == pytest.approx(0.003483333043, rel=1e-9)
    assert r.global_assouad(n=4096, s=2, L=50, points=512) == pytest.approx(0.0003796750566)
    assert r.global_fano(n=4096, s=2, L=50) == pytest.approx(4.75946e-5, rel=1e-5)
    assert r.global_le_cam(n=4096) == pytest.approx(0.479516 / 4096, rel=1e-5)


def test_equivalence_reference_values():
    point = {"n": 4096, "s": 0.75, "L": 1}
    risk = exact(r.aliased_wave(k=5, **point), r.fixed_design, r.projection, SERIES, n=4096, m=4)
    assert risk == pytest.approx(0.002699291117, rel=1e-9)
    assert r.regression_gap(m=4, **point) == pytest.approx(4.28169e-8, rel=1e-5)
    assert r.white_noise_gap(m=4, **point) == pytest.approx(6.602891324e-9, rel=1e-8, abs=0)
    assert r.le_cam_distance_upper(**point) == pytest.approx(0.03153094513, rel=1e-9)
    assert r.le_cam_distance_lower(**point) == pytest.approx(0.0187464, rel=1e-5)


@pytest.mark.parametrize("n", [10, 1e4, 1e20])
def test_distance_does_not_vanish_at_one_half(n):
    assert r.le_cam_distance_lower(n=n, s=0.5, L=1) == pytest.approx(0.191462, abs=1e-6)
    assert r.le_cam_distance_upper(n=n, s=0.5, L=1) == pytest.approx(0.276326, abs=1e-6)
    with pytest.raises(ValueError, match="only for s <= 1"):
        r.le_cam_distance_upper(n=n, s=1.5, L=1)


def test_fixed_design_assouad_is_the_bayes_risk_of_its_hypercube():
    n, holder, rng, risks = 7, r.Holder(1, 60), np.random.default_rng(0), []
    x, square = np.arange(1, n + 1) / n, 0.983380812913
    for q in range(1, ceil(holder.resolution(n)) + 1):
        energy = min(holder.bump_height(0.5 / q) ** 2 * square / (2 * q), 1.5 / n)
        height = np.sqrt(2 * q * energy / square)
        bumps = np.array([Bump(centre, 0.5 / q, height)(x) for centre in r.midpoints(q)])
        means = np.tanh((bumps.sum(axis=0) + rng.normal(size=(20000, n))) @ bumps.T)
        promise = (
            q
            * energy
            * np.mean(
                1 - np.tanh(n * energy + np.sqrt(n * energy) * stats.norm.ppf(r.midpoints(2000)))
            )
        )
        risks.append((promise, energy * np.sum((means - 1) ** 2, axis=1)))
    losses = max(risks, key=lambda each: each[0])[1]
    bound = r.fixed_design_assouad(n=n, s=1, L=60)
    assert bound == pytest.approx(losses.mean(), abs=4 * stats.sem(losses))
    assert r.global_assouad(n=n, s=1, L=60) != pytest.approx(bound, abs=8 * stats.sem(losses))


@pytest.mark.parametrize(
    "bound", [r.pointwise_le_cam, r.global_assouad, r.fixed_design_assouad, r.global_fano]
)
def test_bounds_scale_with_the_noise_and_follow_the_rate(bound):
    doubled = call(bound, n=500, s=1.5, L=40, x0=0.3, sigma=2)
    assert doubled == pytest.approx(4 * call(bound, n=500, s=1.5, L=20, x0=0.3))
    risks = [call(bound, n=n, s=2, L=50, x0=0.3) for n in (10**12, 10**15)]
    assert slope([1e12, 1e15], risks) == pytest.approx(-0.8, abs=0.02)


@pytest.mark.parametrize(
    ("s", "L", "x0", "slopes"),
    [
        (2, 5, 0, [-0.803, -0.803, -0.441]),
        (2, 5, 0.5, [-0.800, -0.800, -0.800]),
        (1, 5, 0.5, [-0.667, -0.667, -0.667]),
        (0.5, 1, 0.5, [-0.500, -0.499, -0.499]),
        (3, 50, 0, [-0.862, -0.625, -0.336]),
    ],
)
def test_pointwise_slopes_by_degree(s, L, x0, slopes):
    sizes, case = 2 ** np.arange(8, 17), (r.cusp(s=s, L=L, x0=x0), *POINTWISE[1:])
    widths = ceil(s) * (1 if x0 else 2) / (sizes * L**2) ** (1 / (2 * s + 1))
    for degree, expected in zip([ceil(s) - 1, 1, 0], slopes, strict=True):
        risks = [
            exact(*case, n=n, h=h, degree=degree, x0=x0) for n, h in zip(sizes, widths, strict=True)
        ]
        assert slope(sizes, risks) == pytest.approx(expected, abs=0.0015)


@pytest.mark.parametrize(("power", "expected"), [(0, -0.134), (-0.4, -0.689)])
def test_pointwise_controls(power, expected):
    sizes, start = 2 ** np.arange(8, 17), 4 / r.Holder(2, 5).resolution(256)
    risks = [exact(*POINTWISE, n=n, h=start * (n / 256) ** power, x0=0) for n in sizes]
    assert slope(sizes, risks) == pytest.approx(expected, abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("power", "degree", "expected"),
    [(-0.2, 1, -0.83), (0, 1, -0.42), (-0.4, 1, -0.69), (-0.2, 0, -0.71)],
)
def test_global_local_polynomial_controls(power, degree, expected):
    sizes, start, risks = 2 ** np.arange(9, 16), 2 / r.Holder(2, 50).resolution(512), []
    for n in sizes:
        values = {
            "n": n,
            "h": start * (n / 512) ** power,
            "degree": degree,
            "guard": 0.1,
            "fill": 0,
        }
        thetas = [r.wave(s=2, L=50, k=k) for k in r.frequencies(m=cutoff(n, 2, 50))]
        cases = [(theta, r.random_design, r.local_polynomial, ISE) for theta in thetas]
        risks.append(
            max(next(shortcut_losses(*case, 2**15 // n + 1, **values)).mean() for case in cases)
        )
    assert slope(sizes, risks) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("model", "family", "s", "L", "powers", "slopes"),
    [
        (r.random_design, r.wave, 2, 50, range(9, 16), [-0.788, -0.385, -0.640]),
        (r.fixed_design, r.aliased_wave, 0.75, 1, range(10, 19), [-0.592, -0.361, -0.262]),
    ],
)
def test_projection_controls(model, family, s, L, powers, slopes):
    sizes, risks = [2**power for power in powers], []
    for n in sizes:
        m, start = cutoff(n, s, L), cutoff(sizes[0], s, L)
        thetas = [call(family, s=s, L=L, k=k, n=n) for k in r.frequencies(m=m)]
        cutoffs = [m, start, floor(start * (n / sizes[0]) ** (2 / (2 * s + 1)) + 1e-9)]
        risks.append(
            [
                max(exact(f, model, r.projection, SERIES, n=n, m=each) for f in thetas)
                for each in cutoffs
            ]
        )
    assert slope(sizes, risks) == pytest.approx(slopes, abs=0.001)
