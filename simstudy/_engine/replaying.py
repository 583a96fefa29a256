"""One replicate, rerun in this process so that its exception reaches a debugger."""

from __future__ import annotations

import math
from contextlib import closing, suppress

from threadpoolctl import threadpool_limits

from simstudy._core.study import Cell, Choice
from simstudy._engine.dispatch.local import NewProcess
from simstudy._engine.dispatch.pools import ThisProcess, WorkerDied
from simstudy._engine.execute.simulation import Simulation
from simstudy._engine.execute.worker import run_task
from simstudy._engine.plan.ledger import Ledger, Pending
from simstudy._engine.plan.routes import Options, Routes
from simstudy._engine.store.replicates import open_store
from simstudy._engine.work import Done, LossSample, Piece
from simstudy._usercode.importing import keeping_global_generators


def replay(
    cell: Cell,
    pair: tuple[Choice, Choice],
    seed: int,
    phase: str,
    index: int,
    options: Options,
    *,
    limited: bool = True,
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
        if limited and (loss := _despite_timeouts(sample, index)) is not None:
            return loss
        with threadpool_limits(1):
            [tally] = Simulation([sample], raising=True).run(index, index + 1, 1)
    [losses] = tally.losses.values()
    return float(losses[0])


def _despite_timeouts(sample: LossSample, index: int) -> float | None:
    """Try it in a process that can be stopped. Return None if it is safe to run in this one."""
    if min(sample.source.timeout, sample.loss_timeout) == math.inf:
        return None
    returned: list[Done] = []
    with closing(NewProcess(None)) as pool, suppress(WorkerDied):
        pool.run([[Piece((sample,), index, index + 1, 0.0)]], returned.append)
    for segment in (each for done in returned if done.met_timeout for each in done.segments):
        for failure in segment.failures:
            raise (TimeoutError if failure.timeout else RuntimeError)(failure.traceback)
        return float(segment.losses[0])  # Another replicate of its block was stopped.
    return None
