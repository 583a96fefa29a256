"""Unsound functions are named, honest ones raise no alarm, and plain code works as it is."""

import shutil

import pytest

import simstudy
from tests.faults.common import assert_independent, near, run, script, study, table, write

pytestmark = pytest.mark.slow

SEEDED = {
    "batched": """
        import simstudy
        @simstudy.batched
        def seeded(theta, rng, size, n): return np.random.default_rng(1).normal(theta, 1, (size, n))
    """,
    "random": """
        import random
        def seeded(theta, rng, n):
            random.seed(3)
            return np.array([random.gauss(theta, 1) for _ in range(n)])
    """,
    "numba": """
        import numba
        @numba.njit
        def draws(n):
            np.random.seed(3)
            return np.random.randn(n)
        def seeded(theta, rng, n): return theta + draws(n)
    """,
    "in one setting": """
        def seeded(theta, rng, n):
            return (np.random.RandomState(n) if n == 9 else rng).normal(theta, 1, n)
    """,
}


@pytest.mark.parametrize("code", SEEDED.values(), ids=list(SEEDED))
def test_a_model_with_a_seed_of_its_own_is_named_in_every_run(tmp_path, code):
    keys = {"variables": {}, "grid": {"n": [3, 9, 27]}, "replicates": 600, "rate": "1/n"}
    study(tmp_path, code, model="mine.py:seeded", loss="squared_error", **keys)
    assert run(tmp_path).stopped("seeded")
    assert run(tmp_path).stopped("seeded")
    assert table(tmp_path / "out/rates.csv")[0]["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "code",
    [
        "def fit(data): return np.random.default_rng().choice(data, 20).mean()",
        """
        class Smoother:
            last = 0.0
            def __call__(self, data):
                self.last = 0.9 * data.mean() + 0.1 * self.last
                return self.last
        fit = Smoother()
        """,
        """
        SCALE = {}
        def fit(data): return data.mean() / SCALE.setdefault("sd", data.std())
        """,
    ],
    ids=["unseeded", "state in an object", "a cache without its key"],
)
def test_an_estimator_that_does_not_repeat_is_named_behind_a_0_1_loss(tmp_path, code):
    loss = "def is_near(estimate, theta): return abs(estimate - theta) < 3\n"
    study(tmp_path, code, "mine.py:fit", "mine.py:is_near")
    write(tmp_path, {"mine.py": (tmp_path / "mine.py").read_text() + "\n" + loss})
    done = run(tmp_path)
    assert done.code == 1
    assert "mine.py:fit (the estimator) gave another" in " ".join(done.output.split())


def test_a_timing_is_excused_and_then_reused(tmp_path):
    code = "def timed(data): return {'estimate': data.mean(), 'seconds': time.perf_counter()}"
    seconds = {"use": "measures.reported", "field": "seconds"}
    study(tmp_path, code, "mine.py:timed", losses={"l": "measures.bias", "s": seconds})
    assert (first := run(tmp_path)).stopped("repeatable")
    study(
        tmp_path,
        code,
        {"use": "mine.py:timed", "repeatable": False},
        losses={"l": "measures.bias", "s": seconds},
    )
    assert run(tmp_path).risk(loss="s") == float(first.row(loss="s")["risk"])
    study(
        tmp_path,
        code,
        "mine.py:timed",
        losses={"l": "measures.bias", "s": seconds | {"repeatable": False}},
    )
    assert run(tmp_path, out="fresh").risk(loss="l") == near(0)


def test_honest_repeats_raise_no_alarm(tmp_path):
    code = """
        def counts(theta, rng, n, intensity): return rng.poisson(intensity, n)
        def coin(theta, rng): return np.random.binomial(1, 1e-4, 3)
        def one_data_set(theta, rng): return np.arange(5.0)
        def bootstrap(data, rng): return rng.choice(data, 5).mean()
        def oracle(theta, rng): return rng.normal
        def asks(data): return data() > -9
    """
    estimators = {
        "counts": {"use": "mine.py:average", "override": {"model": "mine.py:counts"}},
        "coin": {"use": "mine.py:average", "override": {"model": "mine.py:coin"}},
        "bootstrap": {"use": "mine.py:bootstrap", "override": {"model": "mine.py:one_data_set"}},
        "oracle": {"use": "mine.py:asks", "override": {"model": "mine.py:oracle"}},
    }
    study(tmp_path, code, estimators=estimators, grid={"intensity": [0, 1]})
    assert run(tmp_path).risk(estimator="counts", intensity=0) == -1


@pytest.mark.parametrize("jobs", [1, 2])
def test_forests_and_boosting_raise_no_alarm(tmp_path, jobs):
    code = """
        from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
        from sklearn.model_selection import GridSearchCV
        def pairs(theta, rng): return (x := rng.random((40, 2))), x[:, 0] + rng.normal(size=40)
        def forest(data): return RandomForestRegressor(4, n_jobs=2).fit(*data)
        def boosting(data): return HistGradientBoostingRegressor(max_iter=3).fit(*data)
        def tuned(data):
            return GridSearchCV(RandomForestRegressor(2), {"max_depth": [1]}, cv=2).fit(*data)
        def gap(estimate, theta): return estimate.predict([[0.5, 0.5]])[0] - 0.5
        def atom(estimate, theta): return max(gap(estimate, theta), 0)
    """
    keys = {"estimators": {name: f"mine.py:{name}" for name in ("forest", "boosting", "tuned")}}
    keys |= {"losses": {"l": "mine.py:gap", "atom": "mine.py:atom"}, "variables": {}}
    study(tmp_path, code, model="mine.py:pairs", replicates=12, **keys)
    first = run(tmp_path, jobs=jobs)
    assert first.risk(estimator="forest", loss="l") == near(0, 0.8)
    assert run(tmp_path, jobs=3 - jobs).losses() == first.losses()


def test_compiled_draws_and_the_order_of_a_set_are_the_same_on_any_workers(tmp_path):
    code = """
        import numba
        @numba.njit
        def draws(n): return np.random.randn(n)
        def by_group(theta, rng, n):
            time.sleep(0.005)
            shifts = {name: rng.normal() for name in {"a", "bb", "ccc", "dd", "e", "f"}}
            return theta + draws(n) + 1e-3 * shifts["a"]
    """
    study(tmp_path, code, model="mine.py:by_group")
    assert_independent(two := run(tmp_path, jobs=2))
    assert two.losses() == run(tmp_path, out="one").losses()


def test_a_scripts_frozen_law_and_strict_settings_are_the_same_on_any_workers(tmp_path):
    code = """
        import decimal, warnings
        from scipy import stats
        LAW = stats.norm(1)
        def frozen(theta, rng, n): return LAW.rvs(n)
        def fragile(data):
            return float(decimal.Decimal(data.mean()) + 0) + 0 * np.sqrt(data[0] + 0.5)
        np.seterr(all="raise"), warnings.simplefilter("error")
        decimal.getcontext().prec = 2
        try:
            go(model=frozen, estimator=fragile, loss="measures.rmse",
               variables={}, grid={"n": [20, 40, 80]})
        finally:
            simstudy.load(sys.argv[1]).save(sys.argv[1] + "_saved")
    """
    one, two = (script(tmp_path, code, out=f"jobs{jobs}", jobs=jobs) for jobs in (1, 2))
    assert one.rows == two.rows
    assert int(one.row(n=20)["failures"]) == near(200 * 0.067, 12)
    assert one.names("FloatingPointError")
    assert (tmp_path / "jobs2_saved/report.html").exists(), two.output


def test_a_setting_that_the_workers_lack_is_noticed(tmp_path):
    code = """
        def fit(data): return float(np.array2string(data.mean()))
        np.set_printoptions(precision=1)
        go(estimator=fit)
    """
    assert script(tmp_path, code, jobs=2).stopped("fit")


def test_functions_may_change_theta_and_the_data_in_any_way(tmp_path):
    code = """
        import collections, pandas as pd
        def counts(): return {"cells": np.zeros(2), "queue": collections.deque([1.0])}
        def awkward(theta, rng, n):
            np.add.at(theta["cells"], [0], 1)
            whole = rng.normal(theta["cells"][0] * theta["queue"].pop(), 1, n)
            return whole, whole[:], iter(whole.tolist()), pd.Series([[0.0]])
        def vandal(data):
            data[0][:] = 3
            data[3][0].append(5.0)
            return data[1].mean() + 0 * sum(data[2])
        def reader(data, n): return sum(data[2]) / n + sum(data[3][0])
    """
    keys = {"theta": "mine.py:counts", "model": "mine.py:awkward"}
    keys["estimators"] = {"vandal": "mine.py:vandal", "e": "mine.py:reader"}
    study(tmp_path, code, loss={"use": "measures.bias", "truth": 1}, **keys)
    done = run(tmp_path)
    assert [done.risk(estimator=name) for name in ("vandal", "e")] == near([2, 0])


def test_a_formula_fit_serves_two_of_the_users_losses(tmp_path):
    code = """
        import pandas as pd, statsmodels.formula.api as smf
        def double(x): return 2 * x
        def fit(data):
            frame = pd.DataFrame({"y": data, "x": np.arange(20) - 9.5})
            return smf.ols("y ~ double(x)", frame).fit()
        def gap(estimate, theta): return estimate.predict({"x": [0.0]})[0] - theta
    """
    study(
        tmp_path,
        code,
        "mine.py:fit",
        losses={"l": "mine.py:gap", "again": "mine.py:gap"},
        replicates=30,
    )
    assert run(tmp_path).risk(loss="l") == near(0, 0.2)


def test_a_run_leaves_no_process_and_no_setting_behind(tmp_path):
    code = """
        import psutil, threadpoolctl
        def late(data):
            import scipy.linalg
            return data.mean() + 0 * scipy.linalg.norm(FIXED)
        FIXED = np.ones(3)
        before = (os.getenv("PYTHONHASHSEED"), list(sys.path), type(os.environ))
        go(estimator=late, theta=lambda: FIXED[:1], loss="squared_error")
        assert len({pool["num_threads"] for pool in threadpoolctl.threadpool_info()}) == 1
        assert FIXED.flags.writeable
        assert before == (os.getenv("PYTHONHASHSEED"), sys.path, type(os.environ))
        assert all("tracker" in " ".join(p.cmdline()) for p in psutil.Process().children())
    """
    for jobs in (1, 2):
        assert script(tmp_path, code, jobs=jobs, out=f"jobs{jobs}").risk() == near(0.05, 0.025)


def test_saving_into_a_folder_of_the_users_loses_nothing(tmp_path):
    study(tmp_path)
    result = simstudy.load(run(tmp_path).out)
    write(tmp_path, {"paper/risks.tex": "my own"})
    with pytest.raises(simstudy.StudyError, match=r"risks\.tex"):
        result.save(tmp_path / "paper", overwrite=True)
    result.save(tmp_path / "saved")
    shutil.copy(tmp_path / "paper/risks.tex", tmp_path / "saved/risks.tex")
    result.save(tmp_path / "saved", overwrite=True)
    assert (tmp_path / "saved/risks.kept-1.tex").read_text() == "my own"
    assert [path.name for path in (tmp_path / "saved").glob("*.kept-*")] == ["risks.kept-1.tex"]


def test_a_generator_behind_a_function_in_theta_or_a_level_is_seeded(tmp_path):
    code = """
        SOURCE = np.random.default_rng(1)
        def sampler(fixed_rng): return lambda n: fixed_rng.normal(size=n)
        def model(theta, rng, n, noise): return 1 + (theta(n) + noise(n)) / 2**0.5
        levels = {"noise": {"levels": {"normal": lambda n: SOURCE.normal(size=n)}}}
        go(theta=sampler, model=model, grid=levels, loss={"use": "measures.bias", "truth": 1})
    """
    assert_independent(two := script(tmp_path, code, jobs=2))
    assert two.losses() == script(tmp_path, code, out="one").losses()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_changes_the_working_directory(tmp_path, jobs):
    code = """
        os.chdir(os.path.join(os.path.dirname(__file__), "data"))
        def fit(data): return data.mean() + np.loadtxt("shift" + os.extsep + "txt")
    """
    study(tmp_path, code, "mine.py:fit")
    for shift in (1, 2):
        write(tmp_path, {"data/shift.txt": str(shift)})
        assert (done := run(tmp_path, jobs=jobs)).risk() == near(shift)
    assert done.names("shift.txt")


def test_pytorch_is_seeded_and_its_numbers_are_estimates(tmp_path):
    pytest.importorskip("torch")
    code = """
        import torch
        def tensors(theta, rng, n): return theta + torch.randn(n, dtype=torch.float64)
        def descended(data):
            time.sleep(0.005)
            weight = torch.nn.Linear(1, 1, dtype=torch.float64).bias
            ((data.add_(0) - weight) ** 2).mean().backward()
            return (weight - weight.grad / 2)[0]
        def own(estimate, theta): return estimate - theta
    """
    losses = {"l": "measures.bias", "own": "mine.py:own", "square": "squared_error"}
    study(tmp_path, code, "mine.py:descended", model="mine.py:tensors", losses=losses)
    two = run(tmp_path, jobs=2)
    assert [two.risk(loss=name) for name in losses] == near([0, 0, 0.05])
    assert len(set(two.losses("e", "l"))) == 200
    assert two.losses() == run(tmp_path, out="one").losses()
