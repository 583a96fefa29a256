"""Each shortcut and exact risk against the model, estimator and loss that it stands in for."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from simstudy import NotApplicable, sequence
from simstudy._core.declare import declared_for
from simstudy.losses import squared_error
from simstudy.sequence import Runs, gaussian

SIGMA = 0.3
DECAYING = 2.0 / np.arange(1, 41) * np.resize([1, 1, -1], 40)
SPARSE = Runs([0, 0.9, 0, -0.4], [3, 2, 50, 1], alternating=True)
LEVELS = Runs([0.2, -0.7, 1.0], [31, 20, 30], alternating=True)
DISTANCE = sequence.squared_distance

# estimator, its tuning, loss, theta, the model's `coordinates`
CASES = {
    "projection": (sequence.projection, {"cutoff": 7}, squared_error, DECAYING, None),
    "projection_longer": (sequence.projection, {"cutoff": 50}, DISTANCE, DECAYING, 60),
    "projection_shorter": (sequence.projection, {"cutoff": 1}, DISTANCE, DECAYING, 3),
    "linear": (sequence.linear, {"weights": [1.2, 0.5, 0.5, -0.5, 0]}, DISTANCE, SPARSE, None),
    "pinsker": (sequence.pinsker, {"sigma": SIGMA, "s": 0.5, "M": 9}, DISTANCE, DECAYING, None),
    "stein": (sequence.block_james_stein, {"sigma": SIGMA}, squared_error, DECAYING, None),
    "stein_last_block_1": (sequence.block_james_stein, {"sigma": SIGMA}, DISTANCE, SPARSE, 5),
    "hard": (sequence.hard_threshold, {"threshold": 0.7}, squared_error, SPARSE, None),
    "soft": (sequence.soft_threshold, {"threshold": 0.6}, DISTANCE, np.asarray(SPARSE), 30),
    "hard_no_signal": (sequence.hard_threshold, {"threshold": 0.6}, DISTANCE, np.zeros(30), None),
    "mean": (sequence.mean, {}, sequence.loss_for_mean, LEVELS, None),
    "mean_partial": (sequence.mean, {"cutoff": 5}, sequence.loss_for_mean, DECAYING, None),
    "mean_other_target": (sequence.mean, {}, sequence.loss_for_mean_abs, np.full(30, 0.2), 35),
    "squares": (
        sequence.sum_of_squares,
        {"cutoff": 9, "sigma": SIGMA},
        sequence.loss_for_sum_of_squares,
        DECAYING,
        None,
    ),
    "one_square": (
        sequence.sum_of_squares,
        {"cutoff": 1, "sigma": SIGMA, "corrected": False},
        sequence.loss_for_sum_of_squares,
        np.array([0.3, 0.1]),
        None,
    ),
    "mean_square": (
        sequence.mean_square,
        {"sigma": SIGMA},
        sequence.loss_for_mean_square,
        LEVELS,
        None,
    ),
    "mean_abs": (sequence.mean_abs, {}, sequence.loss_for_mean_abs, LEVELS, None),
    "hermite": (
        sequence.hermite,
        {"K": 2, "sigma": SIGMA, "B": 1.5},
        sequence.loss_for_mean_abs,
        LEVELS,
        None,
    ),
    "hermite_best": (sequence.hermite, {"sigma": SIGMA}, sequence.loss_for_mean_abs, LEVELS, None),
}
WITH_SHORTCUT = [name for name in CASES if name != "mean_abs"]
EXACT_IN_MOMENTS_ONLY = {"pinsker", "hermite", "hermite_best"}


def declared(kind, estimator, tuning, loss, theta, coordinates, sigma=SIGMA):
    """Call the shortcut or exact risk with its parameters filled by name, as the engine does."""
    (found,) = [each for each in declared_for(gaussian, estimator, loss) if each.kind == kind]
    known = {name: p.default for name, p in inspect.signature(estimator).parameters.items()}
    known |= {**tuning, "sigma": sigma, "coordinates": coordinates}
    known |= {"estimator": estimator, "loss": loss}
    wanted = inspect.signature(found.function).parameters
    return found, found.function(theta, **{name: known[name] for name in wanted if name in known})


def full_losses(estimator, tuning, loss, theta, coordinates, size=40_000):
    rng = np.random.default_rng(1)
    data = gaussian(theta, rng, sigma=SIGMA, coordinates=coordinates, size=size)
    return (DISTANCE if loss is squared_error else loss)(estimator(data, **tuning), theta)


def shortcut_losses(estimator, tuning, loss, theta, coordinates, sigma=SIGMA, size=40_000):
    found, sampler = declared("shortcut", estimator, tuning, loss, theta, coordinates, sigma)
    drawn = sampler.draw(np.random.default_rng(2), size)
    return drawn if found.loss else loss(drawn, theta)


def errors_apart(losses, value):
    return abs(losses.mean() - value) / stats.sem(losses)


@pytest.mark.parametrize("name", CASES)
def test_exact_risk_is_the_mean_loss_of_full_data(name):
    losses = full_losses(*CASES[name])
    assert errors_apart(losses, declared("exact", *CASES[name])[1]) < 4
    # The comparison is sharp enough to notice a tenth more noise.
    assert errors_apart(losses, declared("exact", *CASES[name], sigma=1.1 * SIGMA)[1]) > 4


@pytest.mark.parametrize("estimator", [sequence.hard_threshold, sequence.soft_threshold])
@pytest.mark.parametrize("threshold", [1e200, np.inf])
def test_a_threshold_that_nothing_passes_loses_all_of_theta(estimator, threshold):
    case = estimator, {"threshold": threshold}, DISTANCE, SPARSE, None
    assert declared("exact", *case)[1] == pytest.approx(2 * 0.9**2 + 0.4**2)
    assert shortcut_losses(*case, size=3) == pytest.approx(2 * 0.9**2 + 0.4**2)


@pytest.mark.parametrize("name", WITH_SHORTCUT)
def test_shortcut_has_the_mean_and_spread_of_full_data(name):
    full, short = full_losses(*CASES[name]), shortcut_losses(*CASES[name])
    assert errors_apart(short, declared("exact", *CASES[name])[1]) < 4
    deviations = [(losses - losses.mean()) ** 2 for losses in (full, short)]
    assert abs(stats.ttest_ind(*deviations, equal_var=False).statistic) < 4


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(WITH_SHORTCUT) - EXACT_IN_MOMENTS_ONLY))
def test_shortcut_has_the_distribution_of_full_data(name):
    # Rounding joins the atoms of a loss, which the two paths reach by different sums.
    full = full_losses(*CASES[name]).round(10)
    assert stats.ks_2samp(full, shortcut_losses(*CASES[name]).round(10)).pvalue > 1e-4
    noisier = shortcut_losses(*CASES[name], sigma=1.1 * SIGMA).round(10)
    assert stats.ks_2samp(full, noisier).pvalue < 1e-4


@pytest.mark.parametrize("name", WITH_SHORTCUT)
def test_shortcut_draws_a_single_replicate(name):
    assert shortcut_losses(*CASES[name], size=1).shape == (1,)


@pytest.mark.parametrize("name", CASES)
def test_a_batch_gives_what_its_replicates_give_one_by_one(name):
    estimator, tuning, loss, theta, coordinates = CASES[name]
    rng = np.random.default_rng(1)
    data = [gaussian(theta, rng, sigma=SIGMA, coordinates=coordinates) for _ in range(5)]
    for replicate in data:
        replicate.flags.writeable = False
    one_by_one = [loss(estimator(replicate, **tuning), theta) for replicate in data]
    assert one_by_one == pytest.approx(full_losses(*CASES[name], size=5), rel=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_an_array_has_the_exact_risk_of_its_compact_form(name):
    estimator, tuning, loss, _, coordinates = CASES[name]
    risks = [
        declared("exact", estimator, tuning, loss, theta, coordinates)[1]
        for theta in (LEVELS, np.asarray(LEVELS), np.asarray(LEVELS).tolist())
    ]
    assert risks == pytest.approx(3 * [risks[0]], rel=1e-10)


@pytest.mark.parametrize("kind", ["exact", "shortcut"])
@pytest.mark.parametrize("name", WITH_SHORTCUT)
@pytest.mark.parametrize("theta", [1.0, np.ones((2, 90)), [np.nan] * 90, "text", {}, np.sin, []])
def test_steps_aside_for_a_theta_that_is_no_vector(kind, name, theta):
    estimator, tuning, loss, _, coordinates = CASES[name]
    with pytest.raises(NotApplicable):
        declared(kind, estimator, tuning, loss, theta, coordinates)


@pytest.mark.parametrize(
    ("estimator", "tuning", "loss", "coordinates", "message"),
    [
        (sequence.projection, {"cutoff": 41}, DISTANCE, None, "uses 41 .* have 40"),
        (sequence.projection, {"cutoff": 9}, DISTANCE, 8, "uses 9 .* have 8"),
        (sequence.projection, {"cutoff": -1}, DISTANCE, None, "cutoff must be"),
        (sequence.projection, {"cutoff": 2.5}, DISTANCE, None, "cutoff must be"),
        (sequence.linear, {"weights": np.ones(41)}, DISTANCE, None, "uses 41"),
        (sequence.linear, {"weights": 0.5}, DISTANCE, None, "must be a vector"),
        (sequence.pinsker, {"sigma": SIGMA, "s": 1, "M": 1e6}, DISTANCE, None, "data have 40"),
        (sequence.pinsker, {"sigma": SIGMA, "s": 0, "M": 1}, DISTANCE, None, "s must be positive"),
        (sequence.soft_threshold, {"threshold": -1}, DISTANCE, None, "threshold must lie"),
        (sequence.sum_of_squares, {"cutoff": 41}, sequence.loss_for_mean, None, "uses 41"),
        (sequence.mean, {"cutoff": 0}, sequence.loss_for_mean, None, "at least 1"),
        (sequence.mean, {}, sequence.loss_for_mean, 0, "coordinates must be"),
        (sequence.hermite, {"K": 0}, sequence.loss_for_mean_abs, None, "K must be"),
        (sequence.hermite, {"K": 10**9}, sequence.loss_for_mean_abs, None, "from 1 to 150"),
    ],
)
def test_steps_aside_where_the_full_path_refuses(estimator, tuning, loss, coordinates, message):
    with pytest.raises(ValueError, match=message):
        full_losses(estimator, tuning, loss, DECAYING, coordinates, size=2)
    for kind in ("exact", "shortcut"):
        with pytest.raises(NotApplicable, match=message):
            declared(kind, estimator, tuning, loss, DECAYING, coordinates)


@pytest.mark.parametrize("kind", ["exact", "shortcut"])
def test_steps_aside_where_squared_error_would_refuse_the_shapes(kind):
    with pytest.raises(NotApplicable, match="as long as theta"):
        declared(kind, sequence.projection, {"cutoff": 3}, squared_error, DECAYING, 50)


@pytest.mark.parametrize("name", ["hard", "hermite"])
def test_a_dense_theta_keeps_its_exact_risk_but_has_no_shortcut(name):
    case = (*CASES[name][:3], DECAYING, None)
    assert errors_apart(full_losses(*case), declared("exact", *case)[1]) < 4
    with pytest.raises(NotApplicable, match="too many"):
        declared("shortcut", *case)


@pytest.mark.parametrize("name", ["hard", "hermite", "mean", "mean_square"])
def test_a_length_past_exact_sampling_is_refused_but_has_an_exact_risk(name):
    case = (*CASES[name][:3], sequence.spike(length=1e20, height=1), None)
    assert declared("exact", *case)[1] > 0
    with pytest.raises(ValueError, match="over the limit"):
        declared("shortcut", *case)


def test_mean_square_risk_does_not_drown_in_rounding():
    case = (*CASES["mean_square"][:3], sequence.constant(n=1e300, value=0.7), None)
    assert declared("exact", *case, sigma=1)[1] * 1e300 == pytest.approx(2 + 4 * 0.49)


def test_pooled_weights_keep_the_variance_of_the_loss():
    sigma, tuning = 1e-3, {"s": 1, "M": 1}
    theta = np.asarray(sequence.pinsker_profile(sigma=sigma, **tuning))
    weights = sequence.pinsker(np.ones(len(theta)), sigma=sigma, **tuning)
    noise, bias = (sigma * weights) ** 2, ((1 - weights) * theta) ** 2
    losses = shortcut_losses(sequence.pinsker, tuning, DISTANCE, theta, None, sigma, size=200_000)
    assert errors_apart((losses - losses.mean()) ** 2, np.sum(2 * noise**2 + 4 * noise * bias)) < 4


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    name=st.sampled_from(["projection", "pinsker", "stein", "mean", "squares", "mean_square"]),
    values=st.lists(st.floats(-3, 3), min_size=3, max_size=3),
    counts=st.lists(st.integers(14, 40), min_size=3, max_size=3),
    alternating=st.booleans(),
)
def test_the_three_paths_agree_at_any_theta(name, values, counts, alternating):
    case = (*CASES[name][:3], Runs(values, counts, alternating), None)
    exact = declared("exact", *case)[1]
    assert errors_apart(full_losses(*case, size=3000), exact) < 5
    assert errors_apart(shortcut_losses(*case, size=3000), exact) < 5
