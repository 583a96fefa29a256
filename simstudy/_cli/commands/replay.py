import faulthandler
import math
import sys
from argparse import Namespace
from collections.abc import Sequence

from simstudy._cli.commands import request_of
from simstudy._core.errors import StudyError, suggest
from simstudy._core.study import Cell, Study, is_number, show, show_values
from simstudy.config.labels import choice_named, value_typed_as


def execute(arguments: Namespace) -> int:
    request = request_of(arguments)
    if arguments.replicate < 0:
        raise StudyError("--replicate", "replicates are counted from 0.")
    with request.study() as study:
        from simstudy._engine.execute.failures import described
        from simstudy._engine.plan.routes import Options
        from simstudy._engine.replaying import replay

        cell = _cell(study, arguments)
        theta = choice_named(cell.thetas, arguments.theta, "--theta")
        tuning = choice_named([cell.tunings], arguments.tuning, "--tuning")
        phase, options = "pilot" if arguments.pilot else "main", Options(request.shortcuts)
        faulthandler.enable(sys.__stderr__ or 2)  # Shows where a segmentation fault strikes.
        try:
            place = cell, (theta, tuning), study.seed, phase, arguments.replicate
            loss = replay(*place, options, limited=not arguments.pdb)
        except StudyError:
            raise
        except (Exception, SystemExit, KeyboardInterrupt) as error:  # Ctrl-C shows a hang's place.
            print(described(error), file=sys.stderr)
            if arguments.pdb:
                import pdb

                pdb.post_mortem(error.__traceback__)
            return 130 if isinstance(error, KeyboardInterrupt) else 1
    where = show_values(cell.point)
    print(f"{cell.estimator}, {where}, replicate {arguments.replicate}: {cell.loss} = {loss!r}")
    return int(not math.isfinite(loss))


def _cell(study: Study, arguments: Namespace) -> Cell:
    cells: Sequence[Cell] = study.possible_cells
    for name, _ in arguments.at:
        if name not in (*study.variables, study.solved):
            raise StudyError(
                "--at", f"{name!r} is no grid variable.{suggest(name, study.variables)}"
            )
    given = dict(arguments.at) | {"estimator": arguments.estimator, "loss": arguments.loss}
    for name in [*study.variables, "estimator", "loss"]:
        option = f"--at {name}" if name in study.variables else f"--{name}"
        values = [c.point[name] if name in study.variables else getattr(c, name) for c in cells]
        choices, text = list(dict.fromkeys(map(show, values))), given.get(name)
        if text is not None:
            wanted = value_typed_as(text)
            exact = [c for c, value in zip(cells, values, strict=True) if value == wanted]
            cells = exact or [c for c, v in zip(cells, values, strict=True) if show(v) == text]
        if not cells or (text is None and len(choices) > 1):
            raise StudyError(option, f"give one of: {', '.join(choices[:25]) or 'none'}.")
    if (solve := cells[0].solve) is None:
        return cells[0]
    if not is_number(value := value_typed_as(given.get(study.solved, ""))):
        raise StudyError(f"--at {study.solved}", "give one of the values that risks.csv lists.")
    return solve.at(value)
