"""A new loss is scored on kept estimates if and only if it then gets a fresh run's bits."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import stats

import simstudy
from simstudy import StudyError, batched
from simstudy._engine.dispatch.local import LocalWorkers
from simstudy._engine.kept import KeptEstimates
from simstudy._engine.layouts import flatten, is_whole, restore
from tests.support import Calls, losses_of, run_dict

pytestmark = pytest.mark.slow


class Pair(NamedTuple):
    estimate: float
    se: float


@dataclass
class Fitted:
    estimate: float
    spread: np.ndarray

    @property
    def se(self):
        return self.spread.mean()


class Scalar:
    """Stands for another library's 0-d array."""

    def __init__(self, value):
        self._value = np.array(value)
        self.backend = np

    __module__ = "numpy"

    def __array__(self, dtype=None, copy=None):
        return self._value


def described(estimate, theta):
    """Depends on every type, label and bit of the estimate."""
    text = repr(estimate) + type(estimate).__name__
    return float(sum(i * ord(c) for i, c in enumerate(text)))


def first_then_both(tmp_path, estimator, first, second, **keys):
    """Return the calls that adding a loss costs, after checking it against a fresh folder."""
    calls, block = Calls(), keys.pop("block", {})

    def model(theta, rng, n):
        calls("model")
        return theta + rng.standard_normal(n)

    keys = {
        "model": model,
        "estimators": {"e": {"use": estimator, **block}},
        "replicates": 60,
    } | keys
    run_dict(losses={"first": first}, out=tmp_path, **keys)
    calls.clear()
    added = run_dict(losses={"first": first, "second": second}, out=tmp_path, **keys)
    cost, fresh = calls["model"], run_dict(losses={"second": second}, **keys)
    np.testing.assert_array_equal(losses_of(added, loss="second"), losses_of(fresh))
    assert added.risks.query("loss == 'second'").failures.tolist() == fresh.risks.failures.tolist()
    assert fresh.risks.risk.notna().all()
    return cost


@pytest.mark.parametrize(
    "estimator",
    [
        lambda data: data.mean(),
        lambda data: float(data.mean()),
        lambda data: int(data.argmax()),
        lambda data: data.mean() > 1,
        lambda data: data[:6].astype(np.float32).reshape(2, 3).T,
        lambda data: (data[0], [data[1], None, "text"]),
        lambda data: {"a": data[0], 3: data[:2], "ok": True},
        lambda data: data[: 1 + (data[0] > 1)],
        lambda data: pd.Series(data[:2], index=["b", "a"], name="fit"),
        lambda data: pd.Series(data[:3]),
        lambda data: SimpleNamespace(a=data[0]),
        lambda data: data[0] if data[1] < 2 else 1 / 0,
    ],
)
def test_a_small_estimate_serves_any_loss(tmp_path, estimator):
    assert first_then_both(tmp_path, estimator, lambda estimate, theta: 0, described) == 0


@pytest.mark.parametrize("kind", ["Pair(data[0], data[1])", "Fitted(data[0], data[:2])"])
def test_the_users_own_classes_come_back(project, kind):
    project.define(f"""
        import dataclasses, typing
        Pair = typing.NamedTuple("Pair", [("a", float), ("b", float)])
        Pair.__module__ = __name__

        @dataclasses.dataclass
        class Fitted:
            a: float
            b: np.ndarray

        def fit(data): return {kind}
        def first(estimate, theta): return estimate.a
        def second(estimate, theta): return len(repr(estimate)) + np.sum(estimate.b)
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:fit")
    project.run(set={"loss": "mine.py:first"})
    added, fresh = (project.run(out, set={"loss": "mine.py:second"}) for out in ("out", "fresh"))
    assert losses_of(added) == losses_of(fresh)
    assert added.timings.seconds.min() > 0
    assert "kept estimates" in str(added.records.manifest["simulated_because"])


@pytest.mark.parametrize(
    "estimator",
    [
        lambda data: Pair(data.mean(), stats.sem(data)),
        lambda data: Fitted(data.mean(), abs(data) / 9),
        lambda data: {"residuals": np.tile(data, 9), "estimate": data.mean(), "se": 0.1},
        lambda data: pd.Series({"estimate": data.mean(), "se": 0.1}),
        lambda data: {"estimate": Scalar(data.mean()), "se": Scalar(0.1), "f": lambda: 0},
    ],
)
def test_fields_serve_the_measures(tmp_path, estimator):
    assert first_then_both(tmp_path, estimator, "measures.bias", "measures.coverage") == 0


@pytest.mark.parametrize(
    ("estimator", "loss", "block"),
    [
        (lambda data: np.tile(data, 9), described, {}),
        (lambda data: data[0], described, {"keep": False}),
        (lambda data: 2**60 + int(data.argmax()), described, {}),
        (lambda data: {"estimate": data[0], "all": np.tile(data, 9)}, described, {}),
        (lambda data: stats.ttest_1samp(data, 0), described, {}),
        (lambda data: data[0], lambda estimate, theta, data: data[1] - estimate, {}),
        (
            lambda data: {"h": np.tile(data, 9)},
            {"use": "measures.reported", "field": "h", "component": 0},
            {},
        ),
    ],
)
def test_what_was_not_kept_is_fitted_again(tmp_path, estimator, loss, block):
    assert first_then_both(tmp_path, estimator, lambda e, theta: 0, loss, block=block) == 180


def test_a_large_estimate_is_kept_on_request(tmp_path):
    keys = {"block": {"keep": True}}
    assert first_then_both(tmp_path, lambda data: data, lambda e, t: 0, described, **keys) == 0


def test_a_prior_and_a_random_loss_are_drawn_again_without_the_model(tmp_path):
    def noisy(estimate, theta, rng):
        return estimate - theta + rng.normal() + np.random.rand()

    keys = {"theta": lambda rng: rng.normal()}
    assert first_then_both(tmp_path, np.mean, "squared_error", noisy, **keys) == 0


def test_a_batched_estimator_is_kept_for_the_measures(tmp_path):
    fit = batched(lambda data: {"estimate": data.mean(axis=1), "se": stats.sem(data, axis=1)})
    assert first_then_both(tmp_path, fit, "measures.rmse", "measures.coverage") == 0


def test_two_new_measures_on_a_statsmodels_study(project):
    project.define("""
        import pandas as pd, statsmodels.formula.api as smf

        def effects(): return pd.Series({"x": 0.5, "z": -1.0})

        def frame(theta, rng, n):
            x = pd.DataFrame(rng.normal(size=(n, 2)), columns=["z", "x"])
            return x.assign(y=x @ theta + rng.normal(size=n))

        def ols(data):
            open(__file__ + ".calls", "a").write(".")
            return smf.ols("y ~ z + x", data).fit()
    """)
    project.write("study.yaml", """
        replicates: 60
        variables: {n: 12}
        theta: mine.py:effects
        model: mine.py:frame
        estimators: {ols: mine.py:ols}
        estimands: [x, z]
        losses: {bias: measures.bias}
    """)  # fmt: skip
    project.run()
    (project.folder / "mine.py.calls").write_text("")
    more = {"losses.rmse": "measures.rmse", "losses.coverage": "measures.coverage"}
    added = project.run(set=more)
    assert len((project.folder / "mine.py.calls").read_text()) <= 6
    assert losses_of(added) == losses_of(project.run("fresh", set=more))
    table = added.estimates()
    reach = stats.t.ppf(0.975, 9) * table.se
    by_hand = (abs(table.estimate - table.truth) <= reach).groupby(table.estimand).mean()
    assert added.risks.query("loss == 'coverage'").risk.tolist() == by_hand.tolist()
    measured = simstudy.performance(table, truth="truth").query("measure == 'rmse'")
    assert measured.value.tolist() == pytest.approx(
        added.risks.query("loss == 'rmse'").risk.tolist()
    )


def test_estimates_need_no_preparation():
    def fit(data):
        assert data[0] < 2
        return {"estimate": data.mean(), "n": 3, "path": data[:2], "how": "newton"}

    result = run_dict(estimators={"fit": fit, "bare": np.median}, replicates=50, grid={"n": [4]})
    table = result.estimates()
    assert list(table) == [
        "n",
        "estimator",
        "replicate",
        "estimate",
        "n_",
        "path[0]",
        "path[1]",
        "how",
    ]
    np.testing.assert_array_equal((table.estimate - 1) ** 2, losses_of(result))
    assert table.estimate.isna().sum() == result.risks.failures.sum() > 0
    with pytest.raises(StudyError, match="keep: true"):
        run_dict(estimators={"e": {"use": np.mean, "keep": False}}).estimates()


def test_reported_takes_any_field_of_any_result():
    class Lazy:
        def __init__(self, data):
            self._data = data.repeat(9)

        @property
        def bandwidth(self):
            return self._data[0]

    estimators = {"dict": lambda data: {"bandwidth": data[0]}, "object": Lazy}
    result = run_dict(
        estimators=estimators, loss={"use": "measures.reported", "field": "bandwidth"}
    )
    assert losses_of(result, "dict") == losses_of(result, "object")
    assert result.estimates("object").bandwidth.tolist() == losses_of(result, "dict")


def test_a_function_with_a_parameter_named_like_a_new_key_gets_it():
    block = {"use": lambda data, keep, repeatable: data[0] * 0 + keep + repeatable}
    result = run_dict(estimators={"e": block | {"keep": 2, "repeatable": 1}})
    assert set(losses_of(result)) == {4}


LEAVES = st.one_of(
    st.floats(),
    st.integers(-(2**53), 2**53),
    st.booleans(),
    st.none(),
    st.text(max_size=5),
    arrays.arrays(
        st.sampled_from(["f8", "f4", "i4", "u1", "?"]), arrays.array_shapes(min_dims=0, max_side=2)
    ),
)
NESTED = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=3) | st.integers(), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(NESTED, min_size=1, max_size=4), st.integers(1, 40))
def test_whatever_is_called_whole_comes_back_the_same(estimates, most):
    flat = [flatten(estimate, most) for estimate in estimates]
    parts = [KeptEstimates.of(7 + i, [each], 1) for i, each in enumerate(flat)]
    kept = KeptEstimates.joined(parts).part(7, 7 + len(flat))
    for layout, rows, numbers in kept.groups(0):
        assert numbers.shape[1] <= most
        for row, own in zip(rows, numbers, strict=True):
            if is_whole(layout):
                assert repr(restore(layout, own, dict)) == repr(estimates[row])


@pytest.mark.parametrize("is_kept", [True, False])
def test_workers_start_for_a_new_measure_only_if_it_needs_new_fits(project, monkeypatch, is_kept):
    project.define(f"""
        def padded(data):
            padding = {{f"x{{i}}": data[0] for i in range({1 if is_kept else 40})}}
            return padding | {{"last": data[1]}}
    """)
    project.edit("study.yaml", "mine.py:mean", "mine.py:padded")
    project.edit("study.yaml", "squared_error\nrate: 1/n", "{use: measures.reported, field: x0}")
    project.run()
    project.edit("study.yaml", "field: x0", "field: last")
    started, start = [], LocalWorkers._new_process
    monkeypatch.setattr(LocalWorkers, "_new_process", lambda p: started.append(p) or start(p))
    added = project.run(jobs=2)
    assert bool(started) != is_kept
    assert not added.risks.failures.any()
    pd.testing.assert_frame_equal(added.risks, project.run("fresh").risks, check_exact=True)
