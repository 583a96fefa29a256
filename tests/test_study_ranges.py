"""Away from its defaults, a study draws no verdict from points where its rate cannot hold yet."""

import pytest

import simstudy

pytestmark = pytest.mark.slow

EXACT = {"simulate": False}
SQUARED = EXACT | {"losses.absolute_error.where": False}


def run(study, values, estimator, tmp_path):
    options = {"out": tmp_path, "jobs": 1, "report": False, "progress": False}
    return simstudy.run(study, set=values, only=estimator, **options)


def misses(*arguments):
    rates = run(*arguments).rates
    return {*rates.verdict, *rates.constant_verdict} & {"slower", "faster", "above", "below"}


@pytest.mark.parametrize(
    ("study", "estimator", "values"),
    [
        ("sparse_threshold", "soft", EXACT | {"C": 1e-4}),
        ("quadratic_functional", "unbiased", EXACT | {"M": 1e-7}),
        ("holder_global", "projection", EXACT | {"s": 4}),
        ("holder_pointwise", "local_polynomial", EXACT | {"L": 0.01}),
        ("equivalence", "regression", EXACT | {"L": 0.01}),
        ("density_kernel", "kernel", EXACT | {"B": 1}),
        ("density_entropy", "skeleton", {"L": 0.01}),
        ("density_square", "bickel_ritov", SQUARED | {"c2": 0.01}),
    ],
)
def test_an_optimal_estimator_misses_only_without_the_fit_condition(
    study, estimator, values, tmp_path
):
    assert not misses(study, values, estimator, tmp_path)
    unfitted = {"fit": True, f"estimators.{estimator}.override.fit": True}
    assert misses(study, values | unfitted, estimator, tmp_path)


@pytest.mark.parametrize(
    ("study", "estimator", "values"),
    [
        ("pinsker", "pinsker", EXACT | {"s": 4}),
        ("holder_global", "local_polynomial", {"s": 1.5, "L": 1}),
        ("holder_pointwise", "local_polynomial", EXACT | {"s": 0.25}),
        ("density_derivative", "bickel_ritov", SQUARED | {"c2": 10}),
    ],
)
def test_slow_lower_order_terms_need_no_fit_condition(study, estimator, values, tmp_path):
    assert not misses(study, values, estimator, tmp_path)


@pytest.mark.parametrize(
    ("study", "values"),
    [
        ("holder_pointwise", {"s": 1, "L": 1000}),
        ("holder_global", {"s": 0.5, "L": 10_000}),
        ("density_kernel", {"s": 0.5, "B": 1e6}),
    ],
)
def test_a_radius_too_large_for_the_grid_is_refused(study, values, tmp_path):
    with pytest.raises(simstudy.StudyError, match="the study needs"):
        run(study, values, (), tmp_path)


def test_a_window_too_narrow_for_a_line_leaves_out_local_linear(tmp_path):
    risks = run("holder_pointwise", {"s": 0.25, "n": 256}, (), tmp_path).risks
    assert set(risks.estimator) == {"local_polynomial", "nadaraya_watson", "fixed_bandwidth"}
    assert not risks.failures.any()
