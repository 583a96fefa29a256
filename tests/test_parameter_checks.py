"""Every built-in refuses a bad parameter with a ValueError that names it."""

import inspect
import math
import re

import numpy as np
import pytest

from simstudy import bounds, density, highdim, regression, sequence
from simstudy._core.library import FAMILIES, functions_of

BUILT_INS = {
    n: f for family in FAMILIES if family != "measures" for n, f in functions_of(family).items()
}
RNG = np.random.default_rng(0)
X = np.arange(1, 65) / 64
MATRIX = RNG.standard_normal((64, 8))

# A valid value for each required parameter: by function, else by family, else by its name alone.
VALID = {
    **dict.fromkeys(["s", "k", "m", "cutoff", "position", "last", "sparsity", "depth", "width"], 2),
    **dict.fromkeys(["sigma", "M", "C", "B", "L", "c2", "threshold", "penalty", "strength"], 1.0),
    **dict.fromkeys(["h", "x0", "amplitude", "spread", "share", "first", "second"], 0.5),
    **dict.fromkeys(["height", "value", "half_width", "frequency", "phase"], 0.25),
    **dict.fromkeys(["data", "increments", "design", "weights", "b"], X),
    **dict.fromkeys(["rng", "fixed_rng"], RNG),
    "n": 64,
    "p": 8,
    "length": 64,
    "points": 64,
    "parity": 1,
    "regime": "far",
    "x": MATRIX,
    "coefficients": np.ones(5),
    "net": [[1.0]],
    "theta": X,
    "estimate": X,
}
OWN = {
    "sequence.sobolev_block": {"width": 0.5},
    "density": {"theta": density.Wave(0.5, 1), "estimate": 1.0},
    "regression": {"theta": np.sin, "estimate": np.cos, "data": (X, X)},
    "regression.le_cam_distance_lower": {"s": 1},
    "regression.le_cam_distance_upper": {"s": 1},
    "regression.sequence_projection": {"data": X},
    "regression.white_noise_projection": {"data": X},
    "highdim": {"theta": np.ones(8), "data": (MATRIX, X)},
    "highdim.fixed_design": {"theta": highdim.OnDesign(np.ones(8), MATRIX)},
    "highdim.gaussian_sample": {"theta": np.eye(2)},
    "highdim.threshold_covariance": {"data": MATRIX},
}


def kinds_of(parameter):
    annotation = parameter.annotation
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    return {part.strip() for part in text.split("|")}


def bad_values(parameter):
    kinds = kinds_of(parameter)
    values = ["many"] if parameter.name == "fill" else ["many", math.nan]
    return values + [None] * ("None" not in kinds) + [2.5, -1, math.inf] * ("int" in kinds)


def settings():
    """Yield each function with each of its parameters that is a number, a flag or a word."""
    for name, function in BUILT_INS.items():
        for parameter in inspect.signature(function).parameters.values():
            is_word = parameter.name in ("kernel", "noise", "regime")
            is_setting = (
                kinds_of(parameter) & {"int", "float", "bool"} and parameter.name != "estimate"
            )
            if is_word or is_setting:
                yield pytest.param(name, parameter, id=f"{name}-{parameter.name}")


def call(name, **changes):
    valid = VALID | OWN.get(name.split(".")[0], {}) | OWN.get(name, {})
    parameters = inspect.signature(BUILT_INS[name]).parameters
    required = {key: valid[key] for key, p in parameters.items() if p.default is p.empty}
    return BUILT_INS[name](**required | changes)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "parameter"), list(settings()))
def test_a_bad_value_is_named(name, parameter):
    call(name)
    for value in bad_values(parameter):
        with pytest.raises(ValueError, match=rf"(?<!\w){re.escape(parameter.name)}(?!\w)"):
            call(name, **{parameter.name: value})


@pytest.mark.parametrize("name", sorted({each.values[0] for each in settings()}))
def test_a_whole_float_counts_as_its_integer(name):
    parameters = inspect.signature(BUILT_INS[name]).parameters
    valid = VALID | OWN.get(name, {}) | {"size": 2, "points": 512}
    counts = {
        key: valid.get(key, 2 if p.default is None else p.default)
        for key, p in parameters.items()
        if "int" in kinds_of(p)
    }
    results = []
    for kind in (int, float):
        generators = {key: np.random.default_rng(1) for key in parameters if key.endswith("rng")}
        result = call(name, **generators, **{key: kind(count) for key, count in counts.items()})
        results.append(result(X) if callable(result) else getattr(result, "design", result))
    np.testing.assert_equal(*(r if isinstance(r, tuple) else np.asarray(r) for r in results))


@pytest.mark.parametrize("model", [highdim.random_design, regression.random_design, density.sample])
def test_a_sample_size_is_whole_whatever_its_annotation(model):
    name = next(name for name, function in BUILT_INS.items() if function is model)
    with pytest.raises(ValueError, match=r"n must be a whole number of at least 1, not 2\.5"):
        call(name, n=2.5)


@pytest.mark.parametrize(
    "kind",
    [
        *(sequence.SobolevEllipsoid, sequence.Ellipsoid, sequence.Cube, sequence.Sparse),
        *(density.Nikolski, density.Lipschitz, density.LipschitzDerivative, density.Wave),
        *(regression.Holder, highdim.SparseVectors, highdim.SparseCovariances),
        *(highdim.BlockCovariance, bounds.assouad_gaussian, bounds.assouad_tv, bounds.fano_bound),
        *(bounds.le_cam_tv, bounds.le_cam_chi2_squared, bounds.van_trees_cosine),
        *(bounds.varshamov_gilbert_count, bounds.sign_mixture_log1p_chi2),
    ],
)
def test_classes_and_general_bounds_name_a_bad_value(kind):
    parameters = inspect.signature(kind).parameters
    valid = dict.fromkeys(parameters, 1)
    kind(**valid)
    for name, parameter in parameters.items():
        for value in bad_values(parameter):
            with pytest.raises(ValueError, match=rf"(?<!\w){name}(?!\w)"):
                kind(**valid | {name: value})
