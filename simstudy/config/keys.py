"""Every key of a config, with its meaning and shape. The checker and the JSON Schema share it."""

from typing import Any

EXPECTATIONS = ("matches", "slower", "faster", "holds", "violated", "miss", "no_crossing", "any")
WORST = ("largest", "least", "furthest")
SUMMARIES = ("mean", "root", "sd", "median", "distance")

Keys = dict[str, dict[str, Any]]


def _key(description: str, shape: str) -> dict[str, Any]:
    """`shape` names a definition of the JSON Schema."""
    return {"description": description, "$ref": f"#/$defs/{shape}"}


OVERRIDE: Keys = {
    "model": _key("Draws one data set from theta.", "block"),
    "loss": _key("Scores an estimate against theta.", "block"),
    "replicates": _key("A count, or a standard error to reach.", "replicates"),
    "summary": _key("What is reported of the losses: by default their mean.", "summary"),
    "rate": _key("The claimed order of the risk: a formula, terms to sum, or a bound.", "rate"),
    "along": _key("What the slope is taken against; a list gives a joint fit.", "formulas"),
    "fit": _key("The grid points that enter the slope.", "formula"),
    "tolerance": _key("How far the slope may lie from the theory's.", "formulas"),
    "rivals": _key("Other rates that the data must rule out.", "formulas"),
    "constant": _key("The sharp constant in front of the rate.", "constant"),
    "simulate": _key("Where to simulate. Elsewhere the exact risk is computed.", "formula"),
    "lower_bound": _key(
        "A formula or block under the risk; of a list the largest counts.", "blocks"
    ),
    "solve": _key("Finds the value of a variable at which the risk crosses a target.", "solve"),
    "timeout": _key("Seconds for one call of a function. Past it the replicate fails.", "formula"),
    "failures": _key("The share of replicates that may fail with exit status 0.", "formula"),
}
STUDY: Keys = {
    "title": _key("The heading of the figure and the report.", "text"),
    "claim": _key("The claim under test, in a sentence or two.", "text"),
    "seed": _key("Fixes every random draw. The default is 0.", "formula"),
    "variables": _key("Constants and formulas, in any order.", "values"),
    "grid": _key("Axes, of which every combination is run.", "axes"),
    "within": _key("Axes whose values all come from one fit, such as the steps of SGD.", "axes"),
    "cases": _key("Values that go together, crossed with the grid.", "cases"),
    "where": _key("Keeps only the grid points at which it holds.", "formula"),
    "require": _key("Conditions that must hold at every grid point.", "formulas"),
    "unwatched": _key("Files and environment variables that cannot change a result.", "formulas"),
    "theta": _key("The truth, or candidates for the worst case.", "thetas"),
    "steps": _key("Work that estimators and losses share by naming it, by label.", "steps"),
    "estimands": _key("Labels in theta and the estimates, or functions of theta.", "estimands"),
    "estimators": _key("The estimators, by label.", "labelled"),
    "losses": _key("Several losses, by label.", "labelled"),
    "curves": _key("Numbers to table, draw and judge beside the risks, by label.", "labelled"),
    "settle": _key("Spends replicates where they decide a verdict, and stops.", "settle"),
    "figure": _key("The layout and look of the figures. It changes no result.", "figure"),
    "table": _key("The layout of the table for a paper. It changes no result.", "table"),
    **OVERRIDE,
}
BLOCK: Keys = {
    "use": _key("A built-in, file.py:function or package.module:function.", "text"),
    "where": _key("Leaves this block out at other grid points.", "formula"),
    "worst_over": _key("For theta: candidates for the worst case.", "searches"),
    "best_over": _key("For an estimator: tunings, of which the best counts.", "tunings"),
    "expect": _key(f"The verdict that --strict demands: {', '.join(EXPECTATIONS)}.", "formula"),
    "override": _key("Its own model, loss, rate or other setting.", "override"),
    "keep": _key("For an estimator: whether the store keeps its estimates.", "formula"),
    "worst": _key("For a loss: which of its risks is the worse.", "worst"),
    "law": _key("For a loss: the distribution that it should have, as in `norm`.", "law"),
    "repeatable": _key("False excuses a function that cannot repeat its results.", "formula"),
}
# A function with a parameter of such a name gets the value, and the key then means nothing more.
YIELDING = ("keep", "law", "worst", "repeatable")
LEVELS: Keys = {"levels": _key("Values by label. Tables show the labels.", "values")}
RANGE: Keys = {
    "from": _key("The first value.", "formula"),
    "to": _key("The last value.", "formula"),
    "points": _key("How many values.", "formula"),
    "scale": _key("log (the default of a range) or linear.", "scale"),
    "whole": _key("Whether to round to whole numbers.", "formula"),
}
INTERVAL: Keys = {
    "between": _key("The two ends of an interval to search.", "formulas"),
    "scale": RANGE["scale"],
    "whole": RANGE["whole"],
}
SOLVE: Keys = {
    "for": _key("The variable to find, such as n.", "text"),
    "target": _key("The risk to reach, such as a power of 0.8.", "formula"),
    **INTERVAL,
}
REPLICATES: Keys = {
    "precision": _key("The standard error to reach, as a share of the risk.", "formula"),
    "se": _key("The standard error to reach.", "formula"),
    "min": _key("The fewest replicates.", "formula"),
    "max": _key("The most replicates. The default is 1e6.", "formula"),
}
CONSTANT: Keys = {
    "value": _key("The constant.", "formula"),
    "tolerance": _key("On risk / (constant * rate). The default is 0.05.", "formula"),
}
QUANTILE: Keys = {"quantile": _key("The level, between 0 and 1.", "formula")}
BOUND: Keys = {
    "at_most": _key("The risk is of this order or less. A list is a sum.", "formulas"),
    "at_least": _key("The risk is of this order or more. A list is a sum.", "formulas"),
}
SETTLE: Keys = {"up_to": _key("How far the axis behind `along` may be extended.", "formula")}
_AT = _key("Shows only these values of these variables.", "chosen")
FIGURE: Keys = {
    "x": _key("The variable along the x axis.", "text"),
    "lines": _key("The variables with a line for each value. The first sets the colour.", "names"),
    "rows": _key("The variables with a row of panels for each value.", "names"),
    "columns": _key("The variables with a column of panels for each value.", "names"),
    "map": _key("The x and y of a heat map.", "names"),
    "contour": _key("The levels to trace on a map.", "formulas"),
    "loops": _key("The variables of a nested loop plot, the outermost first.", "names"),
    "at": _AT,
    "scale": _key("The scale of the risks: log or linear.", "scale"),
    "ratio": _key("Whether risk / rate is drawn under each panel.", "formula"),
    "notes": _key("Whether notes under the figure explain its marks.", "formula"),
    "width": _key("In inches, or with a unit, as in 8.5cm or 246pt.", "text"),
    "style": _key("A matplotlib style: a name, a file or settings, or a list of them.", "style"),
}
TABLE: Keys = {
    "rows": _key("The variables down the table, the outermost first.", "names"),
    "columns": _key("The variables across the table, the outermost first.", "names"),
    "at": _AT,
    "digits": _key("The decimal places. By default they follow the errors.", "formula"),
    "errors": _key("Each standard error, the largest of each column, or none.", "errors"),
    "mark": _key("Where a test's null hypothesis holds, or false to mark nothing.", "mark"),
}
TABLE_PLACES = ("rows", "columns")
TABLE_ERRORS = ("each", "largest", "none")
