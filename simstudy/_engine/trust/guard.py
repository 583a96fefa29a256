"""Runs the engine under watch: stored results are checked before reuse, and new ones after."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from math import inf
from time import perf_counter

from simstudy._core.findings import Findings
from simstudy._core.lists import grouped
from simstudy._core.study import Call, Study
from simstudy._engine.dispatch.local import ForkedProcess, LocalWorkers, NewProcess
from simstudy._engine.dispatch.pools import Pool, ThisProcess, WorkerDied
from simstudy._engine.dispatch.template import Template
from simstudy._engine.plan.ledger import Ledger
from simstudy._engine.store.replicates import Store
from simstudy._engine.trust import wording
from simstudy._engine.trust.comparing import Difference
from simstudy._engine.trust.rechecking import Rechecked, recheck
from simstudy._engine.trust.repeats import repeating_models
from simstudy._engine.trust.sampling import StoredFit, choose, stored_fits
from simstudy._engine.trust.versions import Versions
from simstudy._engine.work import Done, Evaluation, RunContext
from simstudy._usercode.function import Function
from simstudy._usercode.watch import Reading

_SHARE = 0.02  # Of the work, which the checks may add.
_LEAST_DEEP_SECONDS = 2.0
_MOST_DEEP_ANSWERS = 200


class _Stale(Exception):
    """Stored results have proved stale, so the planners must start over."""


class Guard:
    def __init__(
        self,
        study: Study,
        store: Store,
        pool: Pool,
        context: RunContext,
        template: Template,
        at_import: list[Reading],
    ) -> None:
        self._store, self._pool = store, pool
        self.new_process = NewProcess(context, template)
        self.here = (
            ForkedProcess(context) if study.has_timeouts else ThisProcess(context, logs=False)
        )
        self._users = [function for function in study.functions if not function.is_builtin]
        self._versions = Versions(
            study, store, context.settings.key, at_import, self._is_unstable, pool.preview
        )
        self._turn, self._began = store.runs.count(), perf_counter()
        self._checked_fits: set[str] = set()
        self._checked_functions: set[str] = set()
        self._of_old: list[Rechecked] = []
        self._of_new = Rechecked()
        self._retry_failed = self._has_begun = False
        self._unsound: dict[Function, str] = {}
        self._redone: dict[str, None] = {}
        for cache in (each for function in self._users for each in function.fingerprint.caches):
            cache.cache_clear()  # A notebook's may hold what an earlier run read.

    def run(
        self,
        attempt: Callable[[Ledger], Findings],
        new_ledger: Callable[..., Ledger],
        *,
        retry_failed: bool,
    ) -> Findings:
        self._retry_failed = retry_failed
        while True:
            self.ledger = new_ledger(self._store, retry_failed=self._retry_failed)
            with suppress(_Stale):
                self._has_begun = False
                findings = attempt(self.ledger)
                self._check_old()
                break
        self._check_new()
        self._versions.finish()
        for finding in findings.outcomes if self._unsound else ():
            calls = self.ledger.samples[finding.sample].calls.values() if finding.sample else ()
            if names := [call.function.name for call in calls if call.function in self._unsound]:
                finding.doubt = f"{names[0]} is unsound, as told below; mend it."
        return findings

    def close(self) -> None:
        self.new_process.close()
        self.here.close()

    def notice(self, done: Done) -> None:
        self._versions.absorb(done.readings)

    def before_simulating(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            self._warm_up()
            self._check_old()

    def _warm_up(self) -> None:
        """With one job, the process for the checks loads the user's libraries meanwhile."""
        if isinstance(self._pool, ThisProcess) and self._users and self._pickled_users:
            self.new_process.submit(_load, self._pickled_users)

    @cached_property
    def _pickled_users(self) -> bytes:
        """It is empty if a function cannot be sent to another process."""
        try:
            return pickle.dumps(self._users)
        except Exception:
            return b""

    def _is_unstable(self, function: Function) -> bool:
        with suppress(Exception):
            bare = Function(function.target, function.sources, function.name, function.words)
            theirs = self.new_process.submit(_fingerprint, pickle.dumps(bare)).result()
            return theirs != function.fingerprint.digest
        return False

    def _recheck(self, fits: list[StoredFit], questions: list[Evaluation], pool: Pool) -> Rechecked:
        """What cannot run in another process is checked in this one."""
        found = Rechecked(could_not_run=True)
        if not isinstance(pool, NewProcess) or self._pickled_users:
            found = recheck(fits, questions, self.ledger, pool, self.notice)
        if found.could_not_run and isinstance(self._pool, ThisProcess) and pool is not self.here:
            self.here.close()  # It forgets the thetas that it has built.
            found = recheck(fits, questions, self.ledger, self.here, self.notice)
            found.was_in_this_process = True
        return found

    def _for_old(self, has_moved: bool) -> Pool:
        """Workers are new, and so are the user's files as modules. A notebook's state is not."""
        are_from_files = all(function.is_from_a_file for function in self._users)
        if isinstance(self._pool, ThisProcess):
            return self.here if are_from_files else self.new_process
        if isinstance(self._pool, LocalWorkers) and are_from_files and not has_moved:
            return self.here  # An unchanged rerun then starts no worker.
        self._pool.workers(0)
        return self._pool

    def _check_old(self) -> None:
        """Deeper, if the project or the installed packages have changed at all."""
        fits = [
            f
            for f in stored_fits(self.ledger, new=False)
            if f.samples[0].fit not in self._checked_fits
        ]
        questions = [q for q in self._questions(new=False) if q.key not in self._checked_fits]
        if not (fits or questions):
            return
        self._checked_fits |= {fit.samples[0].fit for fit in fits} | {q.key for q in questions}
        versions = self._versions
        moved = {version.key for version in versions.of.values() if version.signs != versions.signs}
        deep = [fit for fit in fits if fit.functions & moved]
        work = sum(f.seconds * self.ledger.used.get(f.samples[0].key, 0) for f in deep)
        seconds = max(_LEAST_DEEP_SECONDS, _SHARE * work)
        chosen = choose(deep, StoredFit.telling, seconds=seconds, count=inf)
        self._checked_functions.update(*(fit.functions for fit in chosen))
        chosen += choose(
            [fit for fit in fits if not fit.functions & moved],
            lambda fit: fit.in_turn(self._turn),
            covered=self._checked_functions,
            turn=self._turn,
        )
        self._checked_functions.update(*(fit.functions for fit in chosen))
        asked = _some(questions, _MOST_DEEP_ANSWERS if moved else 1, self._turn)
        self._of_old.append(found := self._recheck(chosen, asked, self._for_old(bool(moved))))
        changed = [each for each in found.differences if not each.has_recovered]
        for function in dict.fromkeys(call.function for call in _calls(changed)):
            self._redone[f"{function.name} no longer gives its stored results"] = None
            versions.distrust(function, renew=True)
        has_recovered = len(changed) < len(found.differences) and not self._retry_failed
        if has_recovered:
            self._redone["a stored failure did not recur"] = None
            self._retry_failed = True
        if changed or has_recovered:
            raise _Stale

    def _check_new(self) -> None:
        fits = stored_fits(self.ledger, new=True)
        count = _SHARE * sum(self.ledger.computed[fit.samples[0].key] for fit in fits)
        seconds = _SHARE * (perf_counter() - self._began)
        chosen = choose(fits, StoredFit.backwards, seconds=max(seconds, 0.05), count=count)
        asked = _some([q for q in self._questions(new=True) if q.kind != "truth"], 1, 0)
        # This process has the script's own settings, which the workers may lack.
        pool = self.here if isinstance(self._pool, LocalWorkers) else self.new_process
        if chosen or asked:
            self._of_new = self._recheck(chosen, asked, pool)
        for each in self._of_new.differences:
            self._raise_alarm(each)
        for model, sample in repeating_models(self.ledger, self._ask):
            self._unsound.setdefault(model.function, wording.repeats(model, sample.source.point))

    def _raise_alarm(self, difference: Difference) -> None:
        if any(call.function in self._unsound for call in difference.suspects.values()):
            return
        for call in difference.suspects.values():
            self._versions.distrust(call.function, renew=False)
            self._unsound[call.function] = wording.does_not_repeat(difference)

    def _ask(self, questions: list[Evaluation]) -> None:
        with suppress(WorkerDied):
            while left := [each for each in questions if self.ledger.recall(each.key) is None]:
                self._pool.run([left], self._record)

    def _record(self, done: Done) -> None:
        if done.refusal:
            raise done.refusal
        self.ledger.record(done)

    def _questions(self, *, new: bool) -> list[Evaluation]:
        ledger = self.ledger
        return [
            question
            for key, question in ledger.answered.items()
            if question.kind in ("number", "exact", "truth") and (key in ledger.new_answers) == new
            if question.calls and ledger.recall(key) is not None
            if not question.calls[0].function.is_builtin and question.calls[0].is_repeatable
            if not question.source or question.source.theta.is_repeatable
        ]

    @property
    def alarms(self) -> list[str]:
        return list(dict.fromkeys(self._unsound.values()))

    @property
    def summary(self) -> str:
        excused = [function.name for function in self._users if function.is_excused]
        redone = [*self._versions.changes, *self._redone]
        return wording.summary(self._of_old, self._of_new, self._versions.watched, excused, redone)


def _calls(differences: Iterable[Difference]) -> list[Call]:
    return [call for each in differences for call in each.suspects.values()]


def _some(questions: list[Evaluation], most: int, turn: int) -> list[Evaluation]:
    """Return up to so many of each function's questions. A truth may be dear, and gets one."""
    by_function = grouped((question.calls[0].function, question) for question in questions)
    return [
        own[-1 - (turn + step) % len(own)]
        for own in by_function.values()
        for step in range(min(len(own), 1 if own[0].kind == "truth" else most))
    ]


def _load(functions: bytes) -> None:
    with suppress(Exception):  # The check itself will report it.
        pickle.loads(functions)


def _fingerprint(function: bytes) -> str:
    return pickle.loads(function).fingerprint.digest
