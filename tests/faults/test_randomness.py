"""Replicates must be independent, and the same on any number of workers.

Where a study's function sleeps, it is to give both workers a share of the replicates.
"""

import numpy as np
import pytest

from tests.faults.common import assert_independent, near, run, script, study

pytestmark = pytest.mark.slow


def test_generator_inside_a_dataclass_theta(tmp_path):
    """Theta is a data-generating object that draws from a generator of its own."""
    code = """
        import dataclasses
        @dataclasses.dataclass
        class Process:
            mu: float
            source: np.random.Generator = dataclasses.field(default_factory=np.random.default_rng)
        def make_process(): return Process(1.0)
        def from_process(theta, rng, n): return theta.source.normal(theta.mu, 1, n)
    """
    loss = {"use": "measures.bias", "truth": 1}
    study(tmp_path, code, theta="mine.py:make_process", model="mine.py:from_process", loss=loss)
    if not (done := run(tmp_path)).stopped("make_process", "from_process"):
        assert_independent(done)


def test_frozen_law_inside_theta(tmp_path):
    """Theta holds a SciPy law tied to fixed_rng, and the model draws from that law."""
    code = """
        from scipy import stats
        def make_law(fixed_rng):
            law = stats.norm(1.0)
            law.random_state = fixed_rng
            return {"law": law}
        def from_law(theta, rng, n): return theta["law"].rvs(n)
    """
    loss = {"use": "measures.bias", "truth": 1}
    study(tmp_path, code, theta="mine.py:make_law", model="mine.py:from_law", loss=loss)
    if not (done := run(tmp_path)).stopped("make_law", "from_law"):
        assert_independent(done)


def test_model_seeds_the_global_generator(tmp_path):
    """The model, ported from a script, still begins with np.random.seed(0)."""
    code = """
        def ported(theta, rng, n):
            np.random.seed(0)
            return np.random.normal(theta, 1, n)
    """
    study(tmp_path, code, model="mine.py:ported")
    if not (done := run(tmp_path)).stopped("ported"):
        assert_independent(done)


def test_model_makes_its_own_seeded_generator(tmp_path):
    """The model ignores rng and draws from default_rng(0), in a study that claims a rate."""
    code = "def self_seeded(theta, rng, n): return np.random.default_rng(0).normal(theta, 1, n)"
    keys = {"variables": {}, "grid": {"n": [10, 100, 1000]}, "rate": "1/n", "loss": "squared_error"}
    study(tmp_path, code, model="mine.py:self_seeded", **keys)
    if not (done := run(tmp_path)).stopped("self_seeded"):
        assert len(set(done.losses())) == 600
        assert done.risk(n=100) == near(0.01, 0.005)


def test_module_generator_spawns_children(tmp_path):
    """The model spawns a child from a module-level generator, on two workers."""
    code = """
        SOURCE = np.random.default_rng(2024)
        def spawning(theta, rng, n):
            time.sleep(0.01)
            return SOURCE.spawn(1)[0].normal(theta, 1, n)
    """
    study(tmp_path, code, model="mine.py:spawning")
    assert_independent(two := run(tmp_path, jobs=2))
    assert two.losses() == run(tmp_path, out="one").losses()


def test_module_generator_feeds_a_latin_hypercube(tmp_path):
    """The model hands a module-level generator to scipy.stats.qmc, on two workers."""
    pytest.importorskip("scipy", minversion="1.15")  # For `rng=`.
    code = """
        from scipy.stats import qmc
        SOURCE = np.random.default_rng(2024)
        def stratified(theta, rng, n):
            time.sleep(0.01)
            return theta - 0.5 + qmc.LatinHypercube(1, rng=SOURCE).random(n)
    """
    study(tmp_path, code, model="mine.py:stratified")
    assert_independent(run(tmp_path, jobs=2), sd=(12 * 20**3) ** -0.5)


def test_module_seed_sequence(tmp_path):
    """The model spawns its seed from a module-level SeedSequence, on two workers."""
    code = """
        SEEDS = np.random.SeedSequence(2024)
        def spawning(theta, rng, n):
            time.sleep(0.01)
            return np.random.default_rng(SEEDS.spawn(1)[0]).normal(theta, 1, n)
    """
    study(tmp_path, code, model="mine.py:spawning")
    if not (done := run(tmp_path, jobs=2)).stopped("spawning", "SEEDS"):
        assert_independent(done)


def test_module_generator_made_on_first_use(tmp_path):
    """The model gets a seeded generator that is created lazily, on two workers."""
    code = """
        SOURCE = None
        def lazy_draws(theta, rng, n):
            global SOURCE
            SOURCE = SOURCE or np.random.default_rng(42)
            time.sleep(0.01)
            return SOURCE.normal(theta, 1, n)
    """
    study(tmp_path, code, model="mine.py:lazy_draws")
    if not (done := run(tmp_path, jobs=2)).stopped("lazy_draws", "SOURCE"):
        assert_independent(done)


def test_numba_generator_seeded_at_import(tmp_path):
    """The file seeds numba's generator at its top and the model draws from it, on two workers."""
    code = """
        import numba
        numba.njit(lambda: np.random.seed(1))()
        @numba.njit("float64()")
        def compiled_draw(): return np.random.normal(0.0, 1.0)
        def from_numba(theta, rng, n):
            time.sleep(0.01)
            return theta + np.array([compiled_draw() for _ in range(n)])
    """
    study(tmp_path, code, model="mine.py:from_numba")
    if not (done := run(tmp_path, jobs=2)).stopped("from_numba", "compiled_draw"):
        assert_independent(done)


def test_seed_sequence_of_rng(tmp_path):
    """The model seeds another kind of generator from rng's seed sequence."""
    code = """
        def with_philox(theta, rng, n):
            other = np.random.Generator(np.random.Philox(rng.bit_generator.seed_seq))
            return other.normal(theta, 1, n)
    """
    study(tmp_path, code, model="mine.py:with_philox")
    assert_independent(run(tmp_path))


def test_unseeded_theta_on_two_workers(tmp_path):
    """A fixed theta is drawn from an unseeded generator, on two workers."""
    code = """
        def drawn_truth(): return np.random.default_rng().normal()
        def which_theta(estimate, theta):
            time.sleep(0.01)
            return theta
    """
    study(tmp_path, code, theta="mine.py:drawn_truth", loss="mine.py:which_theta")
    done = run(tmp_path, jobs=2)
    assert done.stopped("drawn_truth") or len(set(done.losses())) == 1


def test_unseeded_theta_with_more_replicates(tmp_path):
    """A fixed theta is drawn from an unseeded generator, and the run is later extended."""
    code = """
        def drawn_truth(): return np.random.default_rng().normal()
        def which_theta(estimate, theta): return theta
    """
    study(tmp_path, code, theta="mine.py:drawn_truth", loss="mine.py:which_theta")
    run(tmp_path)
    done = run(tmp_path, "--set", "replicates=400")
    assert done.stopped("drawn_truth") or len(set(done.losses())) == 1


def test_unseeded_constant_at_the_top_of_the_file(tmp_path):
    """The true coefficient is drawn without a seed at import, on two workers."""
    code = """
        BETA = np.random.default_rng().normal()
        def drawn_truth(): return BETA
        def which_theta(estimate, theta):
            time.sleep(0.01)
            return theta
    """
    study(tmp_path, code, theta="mine.py:drawn_truth", loss="mine.py:which_theta")
    done = run(tmp_path, jobs=2)
    assert done.stopped("drawn_truth", "BETA") or len(set(done.losses())) == 1


def test_warm_started_learner_as_a_parameter(tmp_path):
    """The estimator fits a warm-start scikit-learn model that it was given, without cloning it."""
    pytest.importorskip("sklearn")
    code = """
        from sklearn.ensemble import GradientBoostingRegressor
        def boosted(data, learner):  # With a constant feature it predicts the mean.
            return learner.fit(np.zeros((len(data), 1)), data).predict([[0.0]])[0]
        learner = GradientBoostingRegressor(n_estimators=1, warm_start=True)
        go(estimator={"use": boosted, "learner": learner})
    """
    if not (done := script(tmp_path, code)).stopped("boosted", "learner"):
        assert_independent(done)


def test_mutable_default_argument(tmp_path):
    """The estimator appends to a default list, and so pools the data of earlier replicates."""
    code = """
        def pooling(data, seen=[]):
            seen.extend(data)
            return np.mean(seen)
    """
    study(tmp_path, code, estimator="mine.py:pooling")
    if not (done := run(tmp_path)).stopped("pooling"):
        assert_independent(done)


def test_model_changes_a_dict_inside_theta(tmp_path):
    """The model shifts a parameter held by a theta object, meaning the shift to be local."""
    code = """
        class Setting:
            def __init__(self): self.values = {"mu": 1.0}
        def make_setting(): return Setting()
        def shifting(theta, rng, n):
            theta.values["mu"] += 0.25
            return rng.normal(theta.values["mu"], 1, n)
    """
    loss = {"use": "measures.bias", "truth": 1}
    study(tmp_path, code, theta="mine.py:make_setting", model="mine.py:shifting", loss=loss)
    if not (done := run(tmp_path)).stopped("shifting", "make_setting"):
        assert_independent(done, mean=0.25)


def test_estimate_that_draws_when_a_loss_calls_it(tmp_path):
    """The estimate is a randomised function, and the user adds a second loss that calls it."""
    code = """
        def randomised(data, rng): return lambda: data.mean() + rng.normal()
        def gap(estimate, theta): return estimate() - theta
        def gap_squared(estimate, theta): return (estimate() - theta) ** 2
    """
    study(tmp_path, code, estimator="mine.py:randomised", loss="mine.py:gap")
    alone = run(tmp_path)
    losses = {"first": "mine.py:gap_squared", "l": "mine.py:gap"}
    study(tmp_path, code, estimator="mine.py:randomised", losses=losses)
    if not (both := run(tmp_path, out="both")).stopped("randomised", "gap", "gap_squared"):
        assert alone.risk() == near(0, 0.37)
        assert both.risk(loss="l") == alone.risk()


def test_warning_filter_set_in_a_script(tmp_path):
    """A script turns a convergence warning into an error, and runs on one worker and on two."""
    code = """
        import warnings
        def shaky(data):
            if data[0] > 2:
                warnings.warn("no convergence", RuntimeWarning)
                return 50.0
            return data[1:].mean()
        warnings.filterwarnings("error", message="no convergence")
        go(estimator=shaky)
    """
    one, two = (script(tmp_path, code, out=f"jobs{jobs}", jobs=jobs).row() for jobs in (1, 2))
    assert (two["risk"], two["failures"]) == (one["risk"], one["failures"])
    assert float(one["risk"]) == near(0, 0.09)
    assert int(one["failures"]) == near(200 * 0.159, 26)


def test_built_in_noise_on_another_processor(tmp_path):
    """The user repeats a Gaussian sequence study on a processor without wide vector units."""
    features = np.show_config("dicts")["SIMD Extensions"].get("found")
    if not features:
        pytest.skip("NumPy uses no optional vector units here")
    code = "def zeros(n): return np.zeros(n)\ndef total(estimate, theta): return estimate"
    keys = {"model": "sequence.gaussian", "variables": {"n": 2**16}, "replicates": 20}
    study(tmp_path, code, theta="mine.py:zeros", loss="mine.py:total", **keys)
    plain = run(tmp_path, out="plain", env={"NPY_DISABLE_CPU_FEATURES": " ".join(features)})
    assert run(tmp_path).losses() == near(plain.losses(), 1e-14)
