"""A replicate's data depend only on the seed, its grid point and its index."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from simstudy import batched
from simstudy._engine.execute import streams
from simstudy._engine.execute.streams import Stream, block_at, block_sizes
from tests.support import losses_of, run_dict

KINDS = """
import random
import simstudy
from scipy.stats import qmc

LEGACY = np.random.default_rng()
OFFSET = np.random.normal()

def from_globals(theta, rng, n):
    return theta + np.random.randn(n) + random.random() + LEGACY.random() + OFFSET

def seldom_from_globals(theta, rng, n):
    return rng.standard_normal(n) + (np.random.rand() if rng.random() < 0.02 else 0)

def spawning(theta, rng, n):
    return qmc.Sobol(1, seed=rng).random(4) + rng.spawn(1)[0].random()

@simstudy.batched
def in_batches(theta, rng, size, n):
    return theta + rng.standard_normal((size, n)) * rng.uniform(size=(size, 1))

def resampling(data, rng):
    return rng.choice(data.ravel(), 5).mean()

@simstudy.batched
def jittered(data, rng):
    return data.reshape(len(data), -1).mean(axis=1) + rng.random(len(data))

def vandal(data):
    np.random.seed(1)
    random.seed(1)
    data[:] = np.random.rand()
    return data.mean()

def long_sum(data):
    values = np.tile(data.ravel(), 2**18 // data.size)
    return values @ values
"""
MODELS = ["observe", "from_globals", "seldom_from_globals", "spawning", "in_batches"]


@pytest.fixture
def study(project):
    project.define(KINDS)
    for name in ("resampling", "jittered"):
        project.add_estimator(f"{name}: mine.py:{name}")
    return project


@pytest.mark.slow
def test_bits_are_the_same_on_1_2_and_3_workers(study):
    study.add_estimator("long_sum: {use: mine.py:long_sum, where: n == 16}")
    for model in MODELS[1:]:
        for name in ("mean", "resampling", "jittered"):
            override = f"override: {{model: mine.py:{model}}}"
            study.add_estimator(f"{model}_{name}: {{use: mine.py:{name}, {override}}}")
    runs = [study.run(f"on{jobs}", jobs=jobs) for jobs in (1, 2, 3)]
    assert not runs[0].records.faults
    assert losses_of(runs[0]) == losses_of(runs[1]) == losses_of(runs[2])
    assert len({(run.folder / "risks.csv").read_bytes() for run in runs}) == 1
    for label in set(runs[0].risks.estimator):
        assert len(set(values := losses_of(runs[0], label))) == len(values)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_more_of_anything_changes_nothing(study, model):
    small = study.run("small", set={"model": f"mine.py:{model}", "n": 64, "replicates": 77})
    study.edit("study.yaml", "estimators:", "estimators:\n  vandal: mine.py:vandal")
    large = study.run("large", set={"model": f"mine.py:{model}", "n": [100, 64], "replicates": 150})
    extended = study.run(
        "small", set={"model": f"mine.py:{model}", "n": [100, 64], "replicates": 150}
    )
    assert losses_of(extended) == losses_of(large)
    for label in ("mean", "resampling", "jittered"):
        assert losses_of(small, label) == losses_of(large, label, n=64)[:77]


def test_grid_points_and_seeds_are_independent_and_the_draws_are_normal(project):
    settings = {"n": [1], "mu": [1, 2], "sigma": 1, "replicates": 5000}
    settings["loss"] = "operator:sub"
    first, other = (project.run(f"s{seed}", set=settings | {"seed": seed}) for seed in (0, 1))
    draws = np.array([losses_of(first, mu=1), losses_of(first, mu=2), losses_of(other, mu=1)])
    lagged = np.vstack([draws[:, 1:], draws[:1, :-1]])
    assert np.abs(np.corrcoef(lagged) - np.eye(4)).max() < 4 / np.sqrt(5000)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    assert stats.kstest(1.1 * draws.ravel(), "norm").pvalue < 1e-3


def test_estimators_see_the_same_data(study):
    study.define("\n@simstudy.batched\ndef means(data):\n    return data.mean(axis=1)\n")
    study.add_estimator("means: mine.py:means")
    for model in ("observe", "in_batches"):
        result = study.run(set={"model": f"mine.py:{model}"})
        assert losses_of(result, "means") == pytest.approx(losses_of(result, "mean"), rel=1e-9)


def test_a_run_leaves_the_callers_global_generator_alone(study):
    np.random.seed(5)
    expected = np.random.rand()
    np.random.seed(5)
    study.run(set={"model": "mine.py:from_globals"})
    assert np.random.rand() == expected


@pytest.mark.slow
def test_a_fixed_design_is_shared_and_not_rebuilt_for_each_replicate(project):
    project.define(f"""
        def design(fixed_rng, n):
            with open({str(project.folder / "built")!r}, "a") as log:
                log.write("x")
            return fixed_rng.standard_normal((n, 3))

        def copy_of(theta, rng):
            return theta

        def corner(estimate, theta):
            return theta[0, 0]
    """)
    changes = {"theta": "mine.py:design", "model": "mine.py:copy_of", "loss": "mine.py:corner"}
    result = project.run(jobs=2, set=changes | {"replicates": 5000})
    assert len(set(losses_of(result))) == 3
    assert len((project.folder / "built").read_text()) <= 3 * 3  # Two workers, and the check.


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**10), st.integers(1, 10**6))
def test_blocks_tile_the_replicates_and_fit_the_cache(index, numbers):
    sizes = block_sizes(numbers)
    block = block_at(index, sizes)
    assert index in block
    assert block_at(block.start, sizes) == block == block_at(block.stop - 1, sizes)
    assert len(block) <= max(sizes[0], block.start // 8)
    assert len(block) == 1 or len(block) * numbers <= 2**18


def test_a_generator_given_as_a_parameter_is_seeded_for_each_replicate():
    def run(seed):
        block = {"use": lambda data, source: source.random(), "source": np.random.default_rng(seed)}
        return losses_of(run_dict(estimators={"noise": block}))

    assert run(1) == run(2)
    assert len(set(run(1))) == 600


def test_setting_a_state_in_place_equals_numpys_own_way():
    stream = Stream("any name")
    seek = stream.seeker(range(3, 6))
    stream.generator.integers(10, dtype=np.uint32)  # Leaves half a draw over.
    seek(4)
    twin = np.random.SFC64()
    twin.state = stream.generator.bit_generator.state
    assert twin.state["has_uint32"] == 0
    expected = np.random.Generator(twin).random(5, dtype=np.float32).tolist()
    assert stream.generator.random(5, dtype=np.float32).tolist() == expected
    stream.seeker(range(4, 5))(4)
    assert stream.generator.random(5, dtype=np.float32).tolist() == expected


def raw(rng, size=None):
    """NumPy keeps the raw output of its generators the same in every version."""
    return 1.0 * (rng.bit_generator.random_raw(size) >> 12)


@pytest.mark.parametrize(
    ("keys", "released"),
    [
        ({"model": lambda theta, rng: raw(rng)}, 4195366630562966),
        ({"estimators": {"e": lambda data, rng: raw(rng)}}, 3383101397770308),
        ({"loss": lambda estimate, theta, rng: raw(rng)}, 1928229992698966),
        ({"theta": lambda rng: raw(rng), "loss": lambda e, theta: theta}, 1904126207993956),
        ({"theta": lambda fixed_rng: raw(fixed_rng), "loss": lambda e, t: t}, 3751936514093679),
        ({"model": batched(lambda theta, rng, size: raw(rng, size))}, 1467264693266280),
    ],
    ids=["model", "estimator", "loss", "prior", "fixed theta", "batched model"],
)
def test_a_seed_gives_the_draws_of_the_first_release(keys, released):
    config = {"replicates": 3, "seed": 7, "grid": {"n": [5], "kind": ["a"]}}
    config |= {"model": lambda theta, rng: rng.random(), "estimators": {"e": lambda data: data}}
    assert losses_of(run_dict(**config | {"loss": lambda e, theta: e} | keys))[2] == released


def test_another_layout_of_the_generators_gives_the_same_draws(monkeypatch):
    def model(theta, rng):
        return np.array([rng.integers(99, dtype=np.uint32), rng.random(), np.random.randn()])

    usual = losses_of(run_dict(model=model))
    monkeypatch.setattr(streams, "_state_memory", streams._StateSetter)
    monkeypatch.setattr(streams, "_twister", cache(streams._twister.__wrapped__))
    assert losses_of(run_dict(model=model)) == usual
