"""Finding models whose replicates are copies of each other."""

from __future__ import annotations

from collections.abc import Callable

from simstudy._core.study import Call
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.work import Evaluation, Losses, LossSample, by_fit

_PERIODS = [2**power for power in range(9)]  # The sizes that the first blocks can have.
_COMPARED = 64
_MOST_EXAMINED = 12  # Grid points of one model.


def repeating_models(
    ledger: Ledger, ask: Callable[[list[Evaluation]], None]
) -> list[tuple[Call, LossSample]]:
    """Losses that repeat raise the suspicion, and the model's own draws decide."""
    by_model: dict[str, dict[str, tuple[bool, LossSample]]] = {}
    varied: set[str] = set()
    of_users = (s for s in ledger.samples.values() if "the model" in s.users_calls)
    for first, *others in by_fit(s for s in of_users if s.source.model.is_repeatable):
        key = first.source.model.function.key
        if all(_repeat(_first_losses(ledger, sample)) for sample in (first, *others)):
            # A power of 1 repeats honestly, so whole numbers are examined last.
            is_whole = _first_losses(ledger, first)[0] % 1 == 0
            by_model.setdefault(key, {}).setdefault(first.source.key, (is_whole, first))
        else:
            varied.add(key)
    found = []
    for key, suspects in by_model.items():
        ranked = [sample for _, sample in sorted(suspects.values(), key=lambda each: each[0])]
        questions = [
            Evaluation("repeats", s.source.point, s.source.stream, (), s.source)
            for s in ranked[:_MOST_EXAMINED]
        ]
        ask([question for question in questions if ledger.recall(question.key) is None])
        for question, sample in zip(questions, ranked, strict=False):
            answer = ledger.recall(question.key) or {"repeats": False}
            # At a rate of 0, a count draws nothing and is rightly the same each time.
            if answer["repeats"] and not (answer["is_all_zero"] and key in varied):
                found.append((sample.source.model, sample))
                break
    return found


def _first_losses(ledger: Ledger, sample: LossSample) -> Losses:
    count = min(ledger.used.get(sample.key, 0), _PERIODS[-1] + _COMPARED)
    return ledger.store.first_losses(sample.key, count)


def _repeat(losses: Losses) -> bool:
    return any(
        (
            losses[period : period + _COMPARED] == losses[: min(_COMPARED, len(losses) - period)]
        ).all()
        for period in _PERIODS
        if period < len(losses) and (period == 1 or len(losses) - period >= 4)
    )
