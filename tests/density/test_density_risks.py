"""Exact risks, shortcuts and bounds, against reference values and full-data simulation."""

import inspect
from itertools import product

import numpy as np
import pytest
from scipy import stats

from simstudy import density
from simstudy._core.declare import NotApplicable, declared_for, mark_of
from simstudy.density import FourierSeries, Wave, shortcuts
from simstudy.density.functionals import quadratic_form

pytestmark = pytest.mark.slow

ISE = density.integrated_squared_error
ABSOLUTE, SQUARED = density.functional_absolute_error, density.functional_squared_error
SERIES = FourierSeries(np.array([0.1 + 0.2j, 0, -0.15j, 0.05]))
CIRCLE = {"periodic": True}


def declared(kind, estimator, loss, theta, n, tuning):
    (found,) = (one for one in declared_for(density.sample, estimator, loss) if one.kind == kind)
    defaults = {name: p.default for name, p in inspect.signature(estimator).parameters.items()}
    values = {**defaults, **tuning, "n": n, "loss": loss}
    names = list(inspect.signature(found.function).parameters)[1:]
    return found.function(theta, **{name: values[name] for name in names})


def exact(estimator, loss, theta, n, **tuning):
    return declared("exact", estimator, loss, theta, n, tuning)


def fast(estimator, loss, theta, n, replicates=20_000, **tuning):
    sampler = declared("shortcut", estimator, loss, theta, n, tuning)
    drawn = sampler.draw(np.random.default_rng(1), replicates)
    return drawn if isinstance(drawn, np.ndarray) else mark_of(loss, "twin")(drawn, theta)


def full(estimator, loss, theta, n, replicates, **tuning):
    rng = np.random.default_rng(2)
    options = {} if loss is ISE else {"derivative": tuning.get("derivative", 0)}
    estimates = (estimator(density.sample(theta, rng, n=n), **tuning) for _ in range(replicates))
    return np.array([loss(estimate, theta, **options) for estimate in estimates])


def errors_apart(losses, value, se=0.0):
    return abs(losses.mean() - value) / np.hypot(stats.sem(losses), se)


def test_kernel_reference_values():
    n = 65536
    theta, h = density.nikolski_wave(k=6, s=2, B=1000), (1e6 * n) ** -0.2
    assert exact(density.kde, ISE, theta, n, h=h, **CIRCLE) == pytest.approx(0.001141933501, 1e-9)
    theta, h = density.nikolski_wave(k=6, s=4, B=1e6), (np.sqrt(2) * 1e6 / 2 * n) ** -0.2
    assert exact(density.kde, ISE, theta, n, h=h, **CIRCLE) == pytest.approx(0.0009155030994, 1e-9)


def test_entropy_reference_values():
    setting, tuning = (ISE, density.lipschitz_wave(k=3, L=8), 32768), {"depth": 6, "L": 8}
    assert exact(density.tree_skeleton, *setting, **tuning) == pytest.approx(0.003042473749, 1e-7)
    losses = fast(density.tree_bayes_predictive, *setting, 1000, **tuning)
    assert errors_apart(losses, 0.00348697, 6.1e-6) < 4


@pytest.mark.parametrize(
    ("estimator", "derivative", "k", "mse", "absolute"),
    [
        (density.bickel_ritov, 1, 28, 137.3998189, (9.69614, 0.046)),
        (density.bickel_ritov, 0, 1, 1.392790923e-05, (0.00295825, 1.6e-05)),
        (density.plug_in, 1, 8, 444.0137643, None),
        (density.plug_in, 0, 8, 0.0001132378001, None),
    ],
)
def test_functional_reference_values(estimator, derivative, k, mse, absolute):
    n, theta = 32768, density.lipschitz_derivative_wave(k=k, c2=1000)
    h = (1e6 * n) ** -0.2 if estimator is density.plug_in else 2 * (1e6 * n) ** (-2 / 9)
    tuning = {"h": h, "derivative": derivative, **CIRCLE}
    assert exact(estimator, SQUARED, theta, n, **tuning) == pytest.approx(mse, rel=1e-8)
    assert errors_apart(fast(estimator, SQUARED, theta, n, **tuning), mse) < 4
    if absolute:
        assert errors_apart(fast(estimator, ABSOLUTE, theta, n, **tuning), *absolute) < 4


def test_bound_reference_values():
    assert density.nikolski_assouad(n=65536, s=2, B=1000) == pytest.approx(0.0003579821117, 1e-9)
    assert density.lipschitz_assouad(n=32768, L=8) == pytest.approx(0.0004209471403, 1e-9)
    assert density.derivative_mixture(n=32768, c2=1000) == pytest.approx(2.94125, 1e-5)
    assert density.square_two_points(n=32768, c2=1000) == pytest.approx(7.37810e-4, 1e-5)
    assert density.square_two_points(n=32768, c2=1000, power=2) == pytest.approx(5.44364e-7, 1e-5)


@pytest.mark.parametrize(("n", "s", "B"), [(5, 0.3, 1), (1e6, 1.5, 30), (1e12, 1, 10)])
def test_assouad_search_finds_the_best_cube(n, s, B):
    K = np.arange(1.0, 10**5)
    allowed = B * 2 ** (s - np.ceil(s)) / np.sqrt(2 * np.cumsum((2 * np.pi * K) ** (2 * s)))
    delta = np.minimum(np.minimum(n**-0.5, 1 / (4 * K)), allowed)
    best = np.max(2 * K * delta**2 * np.exp(2 * n * np.log1p(-(delta**2) / (2 - 4 * K * delta))))
    assert best * (1 - 1e-4) <= density.nikolski_assouad(n=n, s=s, B=B) <= best * (1 + 1e-12)


CASES = [
    (density.kde, ISE, Wave(1.0, 4), 300, {"h": 0.02, "order": 4, **CIRCLE}),
    (density.kde, ISE, Wave(0.3, 60), 300, {"h": 0.03, **CIRCLE}),
    (density.kde, ISE, SERIES, 20, {"h": 0.08, **CIRCLE}),
    (density.kde, ISE, Wave(0.8, 2), 2**14, {"h": 0.005, **CIRCLE}),
    (density.tree_skeleton, ISE, Wave(0.4, 3), 500, {"depth": 4, "L": 8}),
    (density.tree_skeleton, ISE, np.array([0.0, 2.5, 0.5]), 30, {"depth": 3, "L": 2}),
    (density.bickel_ritov, SQUARED, Wave(0.9, 2), 1500, {"h": 0.02, "split": 0.2, **CIRCLE}),
    (density.bickel_ritov, SQUARED, SERIES, 601, {"h": 0.03, "derivative": 1, **CIRCLE}),
    (density.plug_in, SQUARED, SERIES, 400, {"h": 0.01, "derivative": 1, **CIRCLE}),
    (density.plug_in, SQUARED, Wave(0.5, 1), 400, {"h": 0.02, **CIRCLE}),
]


@pytest.mark.parametrize(("estimator", "loss", "theta", "n", "tuning"), CASES)
def test_exact_risk_shortcut_and_full_data_agree(estimator, loss, theta, n, tuning):
    risk = exact(estimator, loss, theta, n, **tuning)
    quick = fast(estimator, loss, theta, n, **tuning)
    slow = full(estimator, loss, theta, n, 1000, **tuning)
    assert errors_apart(quick, risk) < 4
    assert errors_apart(slow, risk) < 4
    if estimator is not density.tree_skeleton:  # Its losses have ties, which rounding breaks.
        assert stats.ks_2samp(quick, slow).pvalue > 1e-3
    # The comparison is sharp enough to notice a wrong sample size.
    assert errors_apart(quick, exact(estimator, loss, theta, round(1.25 * n), **tuning)) > 4


def test_bounded_kernels_have_exact_risks_and_shortcuts():
    setting, tuning = (density.kde, ISE, Wave(0.9, 3), 200), {"h": 0.1, "order": 4, **CIRCLE}
    risk = exact(*setting, kernel="epanechnikov", **tuning)
    assert errors_apart(fast(*setting, 5000, kernel="epanechnikov", **tuning), risk) < 4
    assert errors_apart(full(*setting, 200, kernel="epanechnikov", **tuning), risk) < 4
    with pytest.raises(NotApplicable, match="too slowly"):
        fast(*setting, kernel="uniform", **tuning)


@pytest.mark.parametrize(("n", "depth"), [(3, 2), (300, 3)])
def test_random_times_have_the_mean_of_the_full_bayes_loss(n, depth):
    setting, tuning = (
        (density.tree_bayes_predictive, ISE, Wave(0.5, 1), n),
        {"depth": depth, "L": 8},
    )
    quick, slow = fast(*setting, 3000, **tuning), full(*setting, 1000, **tuning)
    assert errors_apart(quick, slow.mean(), stats.sem(slow)) < 4
    assert errors_apart(fast(density.tree_skeleton, *setting[1:], **tuning), slow.mean()) > 10


def test_functional_risks_match_an_enumeration_of_all_samples():
    # On 8 lattice points, frequencies up to 3 have the same second moments as under the wave.
    theta, h, n = Wave(0.8, 1), 0.3, 5
    x = np.array(list(product(np.arange(8) / 8, repeat=n)))
    chances, form = (theta(x) / 8).prod(axis=1), quadratic_form(h, 1)
    terms = np.exp(-2j * np.pi * x[..., None] * np.arange(1, len(form.beta) + 1))
    target, tuning = 0.32 * (2 * np.pi) ** 2, {"h": h, "derivative": 1, **CIRCLE}
    estimates = form.bickel_ritov(terms[:, :2].mean(axis=1), terms[:, 2:].mean(axis=1), 2, 3)
    assert exact(density.bickel_ritov, SQUARED, theta, n, split=0.4, **tuning) == pytest.approx(
        chances @ (estimates - target) ** 2
    )
    assert exact(density.plug_in, SQUARED, theta, n, **tuning) == pytest.approx(
        chances @ (form.plug_in(terms.mean(axis=1)) - target) ** 2
    )


class EveryAxis:
    """In place of normal draws: zero, and then each unit vector."""

    def standard_normal(self, shape):
        return np.eye(*shape, k=-1)


@pytest.mark.parametrize(("s", "B"), [(1, 10), (2, 1000), (4, 1e6)])
@pytest.mark.parametrize("x", [0.01, 0.8, 3.2])
def test_kernel_shortcut_moves_the_risk_by_under_a_fiftieth_of_a_percent(s, B, x):
    # The loss is quadratic in the normal draws, so its mean follows from these without noise.
    n = shortcuts.NORMAL_FROM
    h = (B**2 * n) ** (-1 / (2 * s + 1))
    theta = density.nikolski_wave(k=np.ceil(x / (2 * np.pi * h)), s=s, B=B)
    setting, tuning = (density.kde, ISE, theta, n), {"h": h, "order": s, **CIRCLE}
    sampler, axes = declared("shortcut", *setting, tuning), EveryAxis()
    forth = sampler.draw(axes, sampler.numbers)
    axes.standard_normal = lambda shape: -np.eye(*shape, k=-1)
    back = sampler.draw(axes, sampler.numbers)
    mean = forth[0] + np.sum((forth + back) / 2 - forth[0])
    assert mean == pytest.approx(exact(*setting, **tuning), rel=2e-4)


@pytest.mark.parametrize("kind", ["exact", "shortcut"])
@pytest.mark.parametrize(
    ("estimator", "loss", "theta", "n", "tuning"),
    [
        (density.kde, ISE, Wave(0.5, 1), 999, {"h": 0.1}),
        (density.kde, ISE, lambda x: 2 * x, 999, {"h": 0.1, **CIRCLE}),
        (density.kde, ISE, np.array([0.5, 1.5]), 999, {"h": 0.1, **CIRCLE}),
        (density.kde, ISE, FourierSeries(np.array([0.7])), 999, {"h": 0.1, **CIRCLE}),
        (density.kde, ISE, Wave(0.5, 1), 999, {"h": -1, **CIRCLE}),
        (density.kde, ISE, Wave(0.5, 1), 999.5, {"h": 0.1, **CIRCLE}),
        (density.kde, ISE, Wave(0.5, 1), 999, {"h": 0.7, "kernel": "cosine", **CIRCLE}),
        (density.bickel_ritov, SQUARED, Wave(0.5, 1), 3, {"h": 0.1, **CIRCLE}),
        (density.plug_in, SQUARED, Wave(0.5, 1), 999, {"h": 0.1, "derivative": -1, **CIRCLE}),
        (density.tree_skeleton, ISE, stats.beta(2, 2), 999, {"depth": 3, "L": 8}),
        (density.tree_skeleton, ISE, np.array([1.0, 2.0]), 999, {"depth": 3, "L": 8}),
        (density.tree_skeleton, ISE, Wave(0.5, 1), 999, {"depth": 0, "L": 8}),
    ],
)
def test_shortcuts_and_exact_risks_step_aside(kind, estimator, loss, theta, n, tuning):
    with pytest.raises(NotApplicable):
        declared(kind, estimator, loss, theta, n, tuning)


def test_counts_past_the_limit_are_refused():
    with pytest.raises(ValueError, match="1e12"):
        fast(density.tree_skeleton, ISE, Wave(0.5, 1), 1e13, depth=3, L=8)


def test_bickel_ritov_is_efficient_for_any_split():
    theta, n = Wave(0.5, 1), 8**9
    for split in (0.5, 0.2):
        tuning = {"h": 2 * (1e6 * n) ** (-2 / 9), "split": split, **CIRCLE}
        assert n * exact(density.bickel_ritov, SQUARED, theta, n, **tuning) == pytest.approx(
            7 / 16, rel=1e-3
        )


@pytest.mark.parametrize(
    ("derivative", "exponent", "slope"),
    [(1, 2 / 9, -0.447), (1, 0, -0.088), (1, 4 / 9, 0.076), (0, 2 / 9, -0.507), (0, 0, -0.051)],
)
def test_only_the_right_bandwidth_gives_the_functionals_rate(derivative, exponent, slope):
    sizes, risks, errors = 8 ** np.arange(4, 10), [], []
    for n in sizes.tolist():
        best, h = 2 * (1e6 * n) ** (-2 / 9), 2 * (1e6 * 8**4) ** (-2 / 9) * (n / 8**4) ** -exponent
        family = [1, 8, *np.ceil(np.array([0.8, 1.6, 3.2]) / (2 * np.pi * best))]
        waves = [density.lipschitz_derivative_wave(k=k, c2=1000) for k in family]
        tuning = {"h": h, "derivative": derivative, **CIRCLE}
        worst = max(waves, key=lambda w: exact(density.bickel_ritov, SQUARED, w, n, **tuning))
        losses = fast(density.bickel_ritov, ABSOLUTE, worst, n, 400, **tuning)
        risks.append(losses.mean())
        errors.append(stats.sem(losses) / losses.mean())
    weights = np.polyfit(np.log(sizes), np.eye(len(sizes)), 1)[0]
    assert abs(weights @ np.log(risks) - slope) < 4 * np.linalg.norm(weights * errors)
