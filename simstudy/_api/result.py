"""A run, as Python and notebooks see it."""

from __future__ import annotations

import html
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy._api.running import Request
from simstudy._core.errors import StudyError, suggest
from simstudy._core.records import Risk, RunRecords
from simstudy._core.study import show, show_values
from simstudy._engine.store import STORE_NAME
from simstudy._report import csv_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Result:
    """The results of a run, as `run` and `load` return them.

    A result prints as it does in the terminal, and shows its report in a notebook. Its tables are
    pandas DataFrames, in which the grid variables, `estimator` and `loss` label the risks.

    Attributes
    ----------
    folder
        The folder that holds the run's store.
    records
        Everything that the run found, as plain dataclasses.

    Examples
    --------
    >>> import numpy as np, simstudy
    >>> config = {
    ...     "replicates": 100,
    ...     "grid": {"n": [10, 40]},
    ...     "theta": lambda: 0.0,
    ...     "model": lambda theta, rng, n: rng.normal(theta, 1, n),
    ...     "estimators": {"mean": np.mean, "median": np.median},
    ...     "loss": "squared_error",
    ... }
    >>> result = simstudy.run(config, jobs=1, progress=False)
    >>> result.risks[["n", "estimator", "replicates"]].values.tolist()
    [[10, 'mean', 100], [10, 'median', 100], [40, 'mean', 100], [40, 'median', 100]]
    >>> list(result.estimates("mean", n=10).columns)
    ['n', 'estimator', 'replicate', 'estimate']
    >>> result.replay(7, "mean", n=10) == float(result.losses("mean", n=10).value[7])
    True
    >>> "tabular" in result.latex(rows="n", digits=3)
    True
    """

    def __init__(self, records: RunRecords, folder: Path, request: Request | None = None) -> None:
        self.records, self.folder, self._request = records, folder.absolute(), request

    @property
    def as_expected(self) -> bool:
        """Whether `--strict` would be content.

        The run must be finished, every verdict and check must be as expected, and no more
        replicates may have failed than the config's `failures` allows.
        """
        return self.records.as_expected

    @property
    def is_partial(self) -> bool:
        """Whether the run is unfinished. `risks.replicates` then has the counts so far."""
        return bool(self.records.partial)

    @cached_property
    def risks(self) -> DataFrame:
        """A row for each grid point, estimator and loss, as in `risks.csv`.

        `risk` is the mean loss or another summary, and `se` its Monte Carlo standard error.
        `replicates` were tried, of which `failures` failed. `theta` and `tuning` name the choices.
        """
        return _frame(*csv_tables.risks_table(self.records))

    @cached_property
    def rates(self) -> DataFrame:
        """A row for each series and `along` term, as in `rates.csv`.

        `slope` is the log-log slope over the grid, `limit_slope` where it is heading, and `theory`
        that of the claimed rate. `verdict_text` has the `verdict` in words.
        """
        return _frame(*csv_tables.rates_table(self.records))

    @cached_property
    def solutions(self) -> DataFrame:
        """Where each risk crosses the target of `solve`, as in `solutions.csv`.

        `value` is the solution, and `low` and `high` are its 95% interval. Where there is none,
        `status` and `reason` say why.
        """
        return _frame(*csv_tables.solutions_table(self.records))

    @cached_property
    def laws(self) -> DataFrame:
        """The rows of `laws.csv`: how far each loss with a `law` is from it, and the verdict."""
        return _frame(*csv_tables.laws_table(self.records))

    @cached_property
    def comparisons(self) -> DataFrame:
        """Each estimator's risk against that of the first, as in `comparisons.csv`.

        The `difference` and the `ratio` have standard errors, which are `paired` if both
        estimators saw the same data sets.
        """
        return _frame(*csv_tables.comparisons_table(self.records))

    @cached_property
    def checks(self) -> DataFrame:
        """A row for each check against an exact risk, the full data or a lower bound."""
        columns = ["kind", "estimator", "loss", "passed", "message"]
        return _frame(columns, [_picked(each, columns) for each in self.records.checks])

    @cached_property
    def failures(self) -> DataFrame:
        """A row for each distinct error, with its `message` and its `traceback`.

        The `function` failed in `count` of its `replicates`. The column `replay` holds the
        arguments that raise it again, as in `result.replay(**result.failures.replay[0])`.
        """
        first, last = ["estimator", "count", "message", "traceback"], ["function", "replicates"]
        rows = [
            [*_picked(fault, first), _as_keywords(fault.replay), *_picked(fault, last)]
            for fault in self.records.faults
        ]
        return _frame([*first, "replay", *last], rows)

    @cached_property
    def candidates(self) -> DataFrame:
        """Each theta or tuning that competed: its exact risk, or else its risk in the pilot."""
        columns = ["kind", "label", "risk", "se", "replicates", "chosen"]
        rows = [
            [*self._labels(self.records.risks[each.row]).values(), *_picked(each, columns)]
            for each in self.records.candidates
        ]
        return _frame([*self._label_names, *columns], rows)

    @cached_property
    def timings(self) -> DataFrame:
        """The `seconds` per replicate in each estimator and its losses, or in its shortcut."""
        simulated = [row for row in self.records.measured if row.sample]
        rows = [[*self._labels(row).values(), row.path, row.seconds] for row in simulated]
        return _frame([*self._label_names, "path", "seconds"], rows)

    def losses(self, estimator: str | None = None, loss: str | None = None, **at: Any) -> DataFrame:
        """Return the loss of each replicate, as in `result.losses("median", n=64)`.

        Parameters
        ----------
        estimator, loss
            The labels of those that you want. By default you get all.
        at
            Values of grid variables, to keep only those points.

        Returns
        -------
        A DataFrame with a row for each replicate of each risk. `replicate` is its index, and
        `value` its loss, which is NaN if it failed.
        """
        return self._losses_of(self._rows({"estimator": estimator, "loss": loss, **at}))

    def estimates(self, estimator: str | None = None, **at: Any) -> DataFrame:
        """Return the kept estimate of each replicate, as in `result.estimates("ols", n=64)`.

        Parameters
        ----------
        estimator
            The label of the one that you want. By default you get all.
        at
            Values of grid variables, to keep only those points.

        Returns
        -------
        A DataFrame as `performance` takes it, with a row for each replicate and a column for each
        field. A bare number is the column `estimate`, and the entries of a vector are `estimate[0]`
        and so on. A field that is named like a variable gets a trailing `_`. With estimands there
        is a row for each, with its `truth`. A failed replicate has NaN.
        """
        from simstudy._api.estimates import estimates_table
        from simstudy._engine.store.replicates import open_store

        with open_store(self.folder / STORE_NAME) as store:
            return estimates_table(self.records, self._rows({"estimator": estimator, **at}), store)

    def figure(self, **keys: Any) -> Figure:
        """Draw the main figure, as in `result.figure(x="n", columns="noise", width="8.5cm")`.

        Parameters
        ----------
        keys
            Keys of the config's `figure`, which they replace; None takes one away. `x`, `lines`,
            `rows` and `columns` place variables. `map` names the two axes of a heat map, with
            levels to trace in `contour`, and `loops` the variables of a nested loop plot. `at`
            picks values, as in `{"loss": "bias"}`. `scale` is "log" or "linear". `ratio` and
            `notes` turn the panels of risk ÷ rate and the notes on or off. `width` is in inches or
            has a unit, and `style` is a matplotlib style.

        Returns
        -------
        A new matplotlib `Figure`, to restyle and save. pyplot and its settings are left alone.
        """
        from simstudy._api.presenting import figure_keys
        from simstudy._report.main_figure import draw_main

        return draw_main(self.records, figure_keys(self.records, keys))

    def latex(self, table: str | None = None, **keys: Any) -> str:
        """Write a table for a paper, as in `result.latex(rows="n", columns="estimator")`.

        Parameters
        ----------
        table
            "risks", "rates", "solutions" or "laws". The default is the main table, which is that of
            the risks, or under `solve` that of the solutions.
        keys
            Keys of the config's `table`, which lay out the main table. `rows` and `columns` place
            variables, and `at` picks values. `digits` sets the decimal places, and `errors` is
            "each", "largest" or "none". `mark` says where a test's null hypothesis holds.

        Returns
        -------
        The LaTeX text, which needs the packages booktabs, amsmath and amssymb.
        """
        from simstudy._api.presenting import table_keys
        from simstudy._report.paper_tables import paper_files

        main = "solutions" if self.records.solved else "risks"
        if keys and table not in (None, main):
            raise StudyError(next(iter(keys)), f"only the table of {main} takes keys.")
        files = paper_files(self.records, table_keys(self.records, keys))
        if (text := files.get(f"{table or main}.tex")) is None:
            names = (name.removesuffix(".tex") for name in files if name.endswith(".tex"))
            raise StudyError(str(table), f"this run has only {', '.join(map(repr, names))}.")
        return text

    def zip_plot(
        self, truth: float | str | None = None, estimator: str | None = None, **at: Any
    ) -> Figure:
        """Draw the kept intervals as `simstudy.zip_plot` does, as in `result.zip_plot(0.5, n=64)`.

        Parameters
        ----------
        truth
            The true value, or the grid variable that holds it. A study with estimands needs none.
        estimator
            The label of the one to draw. By default all are drawn.
        at
            Values of grid variables, to draw only those settings. At most 24 panels fit.

        Returns
        -------
        A matplotlib `Figure`.
        """
        from simstudy._api.frames.plots import zip_plot

        if truth is None and not self.records.estimands:
            cause = "give the true value, as in zip_plot(0.5), or the grid variable that holds it."
            raise StudyError("truth", cause)
        rows = self._rows({"estimator": estimator, **at})
        levels = {row.nominal for row in rows if row.nominal and row.nominal >= 0.5} or {0.95}
        if len(levels) > 1:
            cause = "the coverages have several levels. Name a loss or a setting that has one."
            raise StudyError("confidence", cause)
        table, by = self._estimates_by_setting(estimator, at)
        return zip_plot(table, "truth" if truth is None else truth, by=by, confidence=levels.pop())

    def agreement_plot(
        self, field: str = "estimate", baseline: str | None = None, **at: Any
    ) -> Figure:
        """Hold the kept estimates against each other, as `simstudy.agreement_plot` does.

        Parameters
        ----------
        field
            The field to compare, such as "estimate" or "se".
        baseline
            The label of the estimator that the others are held against. By default it is the first.
        at
            Values of grid variables, to draw only those settings. At most 8 pairs fit.

        Returns
        -------
        A matplotlib `Figure`.
        """
        from simstudy._api.frames.plots import agreement_plot

        table, by = self._estimates_by_setting(None, at)
        return agreement_plot(table, by=by, field=field, baseline=baseline)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> Result:
        """Write the store, the tables, the figures and the page to a folder.

        Parameters
        ----------
        folder
            Where to write them.
        overwrite
            Whether to replace another run that the folder holds. Without it, that is refused.

        Returns
        -------
        The same results, as a `Result` in the new folder.
        """
        from simstudy._api.publishing import save

        save(self.records, self.folder, target := Path(folder), overwrite=overwrite)
        return Result(self.records, target, self._request)

    def replay(
        self,
        replicate: int,
        estimator: str | None = None,
        loss: str | None = None,
        *,
        theta: str | None = None,
        tuning: str | None = None,
        pilot: bool = False,
        **at: Any,
    ) -> float:
        """Run one replicate again in this process, as in `result.replay(7, "median", n=64)`.

        Parameters
        ----------
        replicate
            Its index, counted from 0.
        estimator, loss
            Their labels, if the study has several.
        theta, tuning
            The labels of other candidates, as in `candidates`. By default they are the chosen ones.
        pilot
            Whether to take a replicate of the pilot that chose among the candidates.
        at
            The values of the grid variables, as far as they are needed to name one point.

        Returns
        -------
        The replicate's loss.

        Raises
        ------
        Whatever the replicate raises, so that a debugger can open there. `StudyError`, if the
        arguments do not name one risk, or the result comes from `load`.
        """
        from simstudy._engine.plan.routes import Options
        from simstudy._engine.replaying import replay
        from simstudy.config.labels import choice_named

        if self._request is None:
            raise StudyError(
                self.folder,
                "a loaded run lacks its functions. Use `simstudy replay`, or run its config again, "
                "which reuses what is stored.",
            )
        if replicate < 0:
            raise StudyError("replicate", "replicates are counted from 0.")
        row, *others = self._rows({"estimator": estimator, "loss": loss, **at})
        if others:
            ours, theirs = self._labels(row), self._labels(others[0])
            name = next(name for name in ours if ours[name] != theirs[name])
            raise StudyError(name, f"name it too, as in {name}={ours[name]!r}.")
        with self._request.study() as study:
            point = {name: value for name, value in row.point.items() if name != study.solved}
            wanted = show_values(point), row.estimator, row.loss
            cells = {(show_values(c.point), c.estimator, c.loss): c for c in study.possible_cells}
            if (cell := cells.get(wanted)) is None:
                raise StudyError("config", "it has changed since the run, and lacks this risk.")
            cell = cell.solve.at(row.point[study.solved]) if cell.solve else cell
            pair = (
                choice_named(cell.thetas, theta or row.theta, "theta"),
                choice_named([cell.tunings], tuning or row.tuning, "tuning"),
            )
            phase, options = "pilot" if pilot else "main", Options(self._request.shortcuts)
            return replay(cell, pair, study.seed, phase, int(replicate), options)

    def __repr__(self) -> str:
        from simstudy._report.terminal import as_text

        return as_text(self.records, None)

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its styles away from the notebook's."""
        from simstudy._report.page import render

        page = html.escape(render(self.records))
        return f'<iframe srcdoc="{page}" style="width:100%;height:48rem;border:0"></iframe>'

    @property
    def _label_names(self) -> list[str]:
        return [*self.records.measured_variables, "estimator", "loss"]

    def _labels(self, row: Risk) -> dict[str, Any]:
        labels = row.point | {"estimator": row.estimator, "loss": row.loss}
        return {name: labels.get(name) for name in self._label_names}

    def _rows(self, wanted: Mapping[str, Any]) -> list[Risk]:
        """Return the simulated risks with these labels. None stands for any."""
        rows = [row for row in self.records.measured if row.sample]
        if not rows:
            raise StudyError(self.folder, "this run simulated nothing.")
        for name, value in wanted.items():
            if name not in self._label_names:
                hint = suggest(name, self.records.measured_variables)
                raise StudyError(name, f"there is no such grid variable.{hint}")
            if value is not None:
                held = [self._labels(row)[name] for row in rows]
                pairs = zip(rows, held, strict=True)
                if not (rows := [r for r, own in pairs if value in (own, show(own), repr(own))]):
                    choices = ", ".join(list(dict.fromkeys(map(show, held)))[:25])
                    raise StudyError(name, f"no simulated risk has {value!r}, only {choices}.")
        return rows

    def _estimates_by_setting(
        self, estimator: str | None, at: Mapping[str, Any]
    ) -> tuple[DataFrame, list[str]]:
        table = self.estimates(estimator, **at)
        thetas = ["theta"] * ("theta" in table and "theta" not in self.records.variables)
        return table, [*self.records.measured_variables, *thetas]

    def _losses_of(self, rows: list[Risk]) -> DataFrame:
        import pandas as pd

        from simstudy._api.estimates import stored_losses
        from simstudy._engine.store.replicates import open_store

        frames = []
        with open_store(self.folder / STORE_NAME) as store:
            for row in rows:
                own = {"replicate": range(row.replicates), "value": stored_losses(store, row)}
                labels = {k + "_" * (k in own): v for k, v in self._labels(row).items()}
                frames.append(pd.DataFrame(labels | own))
        return pd.concat(frames, ignore_index=True)


def _picked(record: Any, names: list[str]) -> list[Any]:
    return [getattr(record, name) for name in names]


def _as_keywords(options: list[str]) -> dict[str, Any]:
    """Turn the options of `simstudy replay` into the arguments of `Result.replay`."""
    pairs = (option.removeprefix("--at=").removeprefix("--").partition("=") for option in options)
    found: dict[str, Any] = {name: value if equals else True for name, equals, value in pairs}
    return found | {"replicate": int(found["replicate"])}


def _frame(header: list[str], rows: list[list[Any]]) -> DataFrame:
    import pandas as pd

    nan = float("nan")
    return pd.DataFrame([[nan if v is None else v for v in row] for row in rows], columns=header)
