"""Records of factorial studies made by hand, and what a figure or a table shows of them."""

from itertools import count, product

import numpy as np
from hypothesis import strategies as st
from matplotlib.collections import QuadMesh
from matplotlib.patches import StepPatch

from simstudy._core.records import Risk, RiskSeries, RunRecords


def factorial(grid, estimators=("a", "b"), losses=("loss",), curves=(), risk=None, where=None):
    """By default the risks are 1001, 1002 and so on, so that each can be found again."""
    results, numbers = RunRecords("design", "A design", "", list(grid)), count(1001)
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    labels = [*product(estimators, losses), *((curve, "") for curve in curves)]
    for point, (label, loss) in product(filter(where, points) if where else points, labels):
        value = risk(**point, estimator=label, loss=loss) if risk else float(next(numbers))
        noise = (0.5, 100, "full") if loss else (0.0, 0, "exact")
        rows = [len(results.risks)]
        results.series.append(
            RiskSeries(point, label, loss, rows, [], {}, [True], is_curve=not loss)
        )
        results.risks.append(
            Risk(point, label, loss, value, *noise[:2], 0, "", "", None, None, None, noise[2])
        )
    return results


def drawn(axes):
    """Return the heights of the lines and steps, and the values of the maps."""
    values = [line.get_ydata() for line in axes.lines]
    values += [each.get_data().values for each in axes.patches if isinstance(each, StepPatch)]
    values += [each.get_array().compressed() for each in meshes(axes)]
    return {float(value) for own in values for value in np.ravel(own)}


def meshes(axes):
    is_a_bar = hasattr(axes, "_colorbar")
    return [each for each in axes.collections if isinstance(each, QuadMesh) and not is_a_bar]


def legend(figure):
    return [text.get_text() for each in figure.legends for text in each.get_texts()]


@st.composite
def designs(draw):
    """Up to three factors of any kind, perhaps with gaps, and with several of everything else."""
    kinds = [[10], [10, 40], [0, 0.5, 1], ["u", "v"], ["u", "v", "w"], [3, float("inf")]]
    names = draw(st.lists(st.sampled_from(["n", "p", "noise"]), unique=True))
    grid = {name: draw(st.sampled_from(kinds)) for name in names}
    points = list(product(*grid.values()))
    kept = draw(st.just(points) | st.lists(st.sampled_from(points), min_size=1))
    return factorial(
        grid,
        "abc"[: draw(st.integers(1, 3))],
        ["bias", "mse"][: draw(st.integers(1, 2))],
        ["theory"] * draw(st.booleans()),
        where=lambda point: tuple(point.values()) in kept,
    )


def layouts(results, places):
    """Give some of the variables a place."""
    names = st.sampled_from([*results.variables, "estimator", "loss"])
    return st.dictionaries(names, st.sampled_from(places)).map(
        lambda placed: {
            place: [name for name in placed if placed[name] == place]
            for place in places
            if place in placed.values()
        }
    )
