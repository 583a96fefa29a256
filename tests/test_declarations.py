"""A shortcut or exact risk applies only if it names all that matters, so the built-in ones must."""

import inspect

from simstudy._core import declare
from simstudy._core.library import all_functions

# How many leading parameters the engine fills by position.
POSITIONAL = {"model": 2, "estimator": 1, "loss": 2}


def unnamed(declaration):
    """Return the required parameters of the three functions that the declared one lacks."""
    named = inspect.signature(declaration.function).parameters
    return [
        f"{role}_{name}"
        for role, skipped in POSITIONAL.items()
        if (function := getattr(declaration, role))
        for name, parameter in list(inspect.signature(function).parameters.items())[skipped:]
        if parameter.default is parameter.empty and not {name, f"{role}_{name}"} & named.keys()
    ]


def test_every_built_in_declaration_names_every_required_parameter():
    built_ins = set(all_functions().values())
    ours = [d for d in declare._declarations if d.function.__module__.startswith("simstudy.")]
    assert {each.kind for each in ours if each.estimator in built_ins} == {"shortcut", "exact"}
    assert [(each.function.__name__, unnamed(each)) for each in ours if unnamed(each)] == []


def test_a_missing_parameter_is_seen():
    functions = all_functions()
    roles = functions["density.sample"], functions["density.kde"], None
    forgetful = declare.Declaration("shortcut", lambda theta, n: None, *roles)
    assert unnamed(forgetful) == ["estimator_h"]
