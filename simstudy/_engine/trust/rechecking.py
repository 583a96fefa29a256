"""Computing chosen replicates and answers a second time, each estimator by itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from simstudy._core.errors import StudyError
from simstudy._engine.dispatch.pools import Pool, WorkerDied
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.trust.comparing import Difference, difference_in, difference_in_answer
from simstudy._engine.trust.sampling import StoredFit
from simstudy._engine.work import Done, Evaluation, Piece, Sketches


@dataclass
class Rechecked:
    results: int = 0
    from_other_machines: int = 0
    could_not_run: bool = False
    was_in_this_process: bool = False
    differences: list[Difference] = field(default_factory=list)


def recheck(
    fits: list[StoredFit],
    questions: list[Evaluation],
    ledger: Ledger,
    pool: Pool,
    notice: Callable[[Done], None],
    singly: bool = False,
) -> Rechecked:
    """Grid points, replicates and losses all go in the reverse of their first order."""
    found = Rechecked()
    pieces = {
        Piece(
            tuple(reversed(fit.samples)), index, index + 1, 0.0, singly=singly, examines=False
        ): fit
        for fit in reversed(fits)
        for index in sorted(fit.chosen, reverse=True)
    }
    losses: dict[tuple[str, int], float] = {}
    sketches: dict[tuple[str, int], tuple[str, Sketches]] = {}
    answers: dict[str, object] = {}
    timed_out: set[tuple[str, int]] = set()  # That says more of the machine than of the function.

    def receive(done: Done) -> None:
        if done.refusal:
            raise done.refusal
        notice(done)
        answers.update(done.answers)
        losses.update({(each.sample, each.start): each.losses[0] for each in done.segments})
        timed_out.update((each.sample, each.start) for each in done.segments if done.met_timeout)
        sketches.update({(p.fit, p.replicate): (p.machine, p.sketches) for p in done.probes})

    try:
        while left := [p for p in pieces if (p.samples[0].key, p.start) not in losses]:
            pool.run([left], receive)
        while open_questions := [each for each in questions if each.key not in answers]:
            pool.run([open_questions], receive)
    except (WorkerDied, StudyError):
        found.could_not_run = True
    for piece, fit in pieces.items():
        if (key := (piece.samples[0].key, piece.start)) not in losses or key in timed_out:
            continue
        machine, own = sketches.get((piece.samples[0].fit, piece.start), ("", {}))
        if machine and {probe.machine for probe in fit.probes.values()} - {machine}:
            found.from_other_machines += 1
            continue
        found.results += 1
        now = {sample.key: losses[sample.key, piece.start] for sample in fit.samples}
        difference = difference_in(fit, piece.start, now, own)
        if difference and not singly and _may_have_run_singly(fit):
            alone = [replace(fit, chosen=[piece.start])]
            if not recheck(alone, [], ledger, pool, notice, singly=True).differences:
                continue
        found.differences += filter(None, [difference])
    for question in (each for each in questions if each.key in answers):
        found.results += 1
        stored, again = ledger.recall(question.key), answers[question.key]
        found.differences += filter(None, [difference_in_answer(question, stored, again)])
    return found


def _may_have_run_singly(fit: StoredFit) -> bool:
    """A block that was too slow was done row by row, and its rows then drew other numbers."""
    return any(
        min(sample.source.timeout, sample.loss_timeout) < math.inf
        and any(call.function.is_batched for call in sample.calls.values())
        for sample in fit.samples
    )
