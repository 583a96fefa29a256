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
from simstudy._engine.store.replicates import open_store
from simstudy._usercode.importing import keeping_global_generators


def replay(
    cell: Cell, pair: tuple[Choice, Choice], seed: int, phase: str, index: int, options: Options
) -> float:
    """Return the loss at a theta and a tuning, or raise what the replicate raises."""
    with open_store(None) as store, closing(ThisProcess()), keeping_global_generators():
        ledger = Ledger(store)
        routes = Routes(cell, seed, ledger, options)
        while True:
            try:
                sample = routes.sample(*pair, phase)
                break
            except Pending:
                done = run_task(0, list(ledger.questions.values()))
            if done.refusal:
                raise done.refusal
            ledger.record(done)
        with threadpool_limits(1):
            [tally] = Simulation([sample], raising=True).run(index, index + 1, 1)
    [losses] = tally.losses.values()
    return float(losses[0])
