"""One replicate, rerun in this process so that its exception reaches a debugger."""

from __future__ import annotations

from contextlib import closing

from threadpoolctl import threadpool_limits

from simstudy._core.study import Cell, Choice
from simstudy._engine.dispatch.pools import ThisProcess
from simstudy._engine.execute.simulation import Simulation
from simstudy._engine.execute.worker import run_task
from simstudy._engine.plan.ledger import Ledger, Pending
from simstudy._engine.plan.routes import Options, Routes
from simstudy._engine.store import open_store
from simstudy._engine.work import stream_of
from simstudy._usercode.sources import keeping_global_generators


def replay(
    cell: Cell, pair: tuple[Choice, Choice], seed: int, phase: str, index: int, options: Options
) -> float:
    """Return the loss at a theta and a tuning, or raise what the replicate raises."""
    with open_store(None) as store, closing(ThisProcess()), keeping_global_generators():
        ledger = Ledger(store)
        routes = Routes(cell, stream_of(seed, cell.point), ledger, options)
        try:
            sample = routes.sample(*pair, phase)
        except Pending:
            done = run_task(0, list(ledger.questions.values()))
            if done.refusal:
                raise done.refusal from None
            ledger.record(done)
            sample = routes.sample(*pair, phase)
        with threadpool_limits(1):
            chunk = Simulation([sample], raising=True).run(range(index, index + 1))
    return float(chunk.losses[sample.key][0])
