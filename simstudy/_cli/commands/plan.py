from argparse import Namespace
from collections.abc import Iterator

from simstudy._cli.commands import request_of
from simstudy._core.declare import Between
from simstudy._core.study import Cell, Point, Space, Study, show, show_values

_SHOWN = 12
_START_UP_SECONDS = 1.0
_PARENT_BYTES = 200 * 2**20


def execute(arguments: Namespace) -> int:
    request = request_of(arguments)
    with request.study() as study:
        from simstudy._engine.dispatch.machine import default_workers, show_bytes
        from simstudy._engine.forecast import forecast
        from simstudy._engine.plan.routes import Options
        from simstudy._report.progress import show_duration
        from simstudy._report.wording import counted

        print(study.title, *_resolved(study), sep="\n", flush=True)
        cost = forecast(study, Options(request.shortcuts, request.exact))
    paths: dict[str, dict[str, None]] = {}
    for outcome in cost.outcomes:
        paths.setdefault(outcome.cell.estimator, {})[outcome.path] = None
    print("\nPaths:", "; ".join(f"{label}: {', '.join(used)}" for label, used in paths.items()))
    errors = {
        f"{o.cell.estimator}: {f.failure.message}": 0 for o in cost.outcomes for f in o.failed
    }
    for error in list(errors)[:_SHOWN]:
        print(f"Fails in the pilot: {error}")
    workers = request.jobs or default_workers(cost.worker_bytes)
    seconds = show_duration(_START_UP_SECONDS + cost.seconds / workers)
    memory = show_bytes(workers * cost.worker_bytes + _PARENT_BYTES * (workers > 1))
    print(
        f"Work: about {cost.losses:,} losses, or {show_bytes(8 * cost.stored_numbers)} in the store"
    )
    print(f"Time: about {seconds} on {counted(workers, 'worker')}, from nothing stored")
    print(f"Memory: about {memory}")
    if study.settle:
        further = {cell.grid_point[study.open_axis]: None for cell in study.settle.cells}
        added = f", but may add {study.open_axis} = {', '.join(map(show, further))}" * bool(further)
        print(f"That is for the whole grid at the most replicates. `settle` stops sooner{added}.")
    # A pilot is too short to tell a share, so any `failures` excuses it.
    return int(any(each.failed and not each.cell.allowed_failures for each in cost.outcomes))


def _resolved(study: Study) -> Iterator[str]:
    by_point: dict[Point, list[Cell]] = {curve.grid_point: [] for curve in study.curves}
    for cell in study.cells:
        by_point.setdefault(cell.grid_point, []).append(cell)
    yield f"The config is valid: {len(by_point):,} grid points and {len(study.cells):,} risks."
    for position, (point, cells) in enumerate(by_point.items()):
        if position == _SHOWN < len(by_point) - 1:
            yield f"\n... and {len(by_point) - _SHOWN - 1:,} more, up to"
        if position < _SHOWN or position == len(by_point) - 1:
            yield f"\n{show_values(point) or 'The only point'}"
            for space in cells[0].thetas if cells else ():
                yield f"  theta {_described(space)}"
            calls = [c for cell in cells for c in (cell.tunings.choices[0].call, cell.loss_call)]
            steps = {
                s.label: s.call for call in calls for c in call.chain for s in c.steps.values()
            }
            for label, call in steps.items():
                yield f"  step {label} = {call.function.name}({show_values(call.arguments)})"
            for label, tunings in {cell.estimator: cell.tunings for cell in cells}.items():
                yield f"  {label} {_described(tunings)}"


def _described(space: Space) -> str:
    calls = [choice.call for choice in space.choices]
    fixed = {k: v for k, v in calls[0].arguments.items() if all(c.arguments[k] == v for c in calls)}
    parts = [f"= {calls[0].function.name}({show_values(fixed)})"]
    for name, axis in space.axes.items():
        if isinstance(axis, Between):
            parts.append(f"{name} between {show(axis.low)} and {show(axis.high)}")
        else:
            more = ", ..." * (len(axis) > _SHOWN)
            parts.append(f"{name} in {', '.join(map(show, axis[:_SHOWN]))}{more}")
    return "; ".join(parts)
