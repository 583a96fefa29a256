"""The one R of this process: starting it, seeding its generator, and stopping it in a call."""

from __future__ import annotations

import atexit
import hashlib
import os
import shutil
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from simstudy._usercode.r.memory import Held, Pointer, RMemory

_INSTALL_R = (
    "Install R from https://cran.r-project.org, or with `apt install r-base r-base-dev`, and put "
    "`R` on the PATH. With conda, `conda install -c conda-forge rpy2` brings it."
)
_INSTALL_RPY2 = '`pip install rpy2`, or `pip install "rpy2<3.6"` if your R is older than 4.5'
# `.Random.seed` of R's default generator begins with its kind and a position, before 624 words.
_SEED_START = np.array([10403, 624], np.intc).tobytes()
_NO_SEED = bytes(4)


class RUnavailable(Exception):
    """R or rpy2 is missing, or they do not fit together."""


class RError(Exception):
    """An error in R."""

    __module__ = "builtins"  # A traceback then gives its bare name.


class EmbeddedR(RMemory):
    def __init__(self, rinterface: Any) -> None:
        self._ffi, self._c = rinterface.openrlib.ffi, rinterface.openrlib.rlib
        self.lock = rinterface.openrlib.rlock
        self._stopped_by: BaseException | None = None
        self._poll: Any = None
        if not rinterface.embedded.isinitialized():  # A notebook may use rpy2 itself.
            self._start(rinterface)
        super().__init__(self._ffi, self._c)
        self._own = rinterface.evalr("new.env(parent = baseenv())")
        for name in ("calling.R", "loading.R", "converting.R"):
            rinterface.evalr(Path(__file__).with_name(name).read_text("utf-8"), envir=self._own)
        self.next_seed = memoryview(self.numbers(self.own("next_seed"))).cast("B")
        if os.name == "posix":
            self._heed_signals()

    def _start(self, rinterface: Any) -> None:
        on_interrupt = signal.getsignal(signal.SIGINT)
        # A saved workspace in the working folder would lend its variables to users' functions.
        rinterface.embedded.set_initoptions(("simstudy", "--quiet", "--no-save", "--no-restore"))
        # rpy2 sets R's variables, and warns of those that the parent's R has set. With R's library
        # path, the workers would load the system's libraries in place of this Python's.
        with warnings.catch_warnings(action="ignore"), _keeping_variable("LD_LIBRARY_PATH"):
            # R then writes to descriptors 1 and 2 itself, as any compiled library does.
            rinterface.initr(interactive=False, _want_setcallbacks=os.name != "posix")
        if on_interrupt is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)  # rpy2 replaces it.
        # rpy2 before 3.6 leaves this folder behind.
        atexit.register(shutil.rmtree, rinterface.evalr("tempdir()")[0], ignore_errors=True)

    def _heed_signals(self) -> None:
        """Python runs a signal's handler only when R calls back, and R must then be stopped."""
        ffi, c = self._ffi, self._c

        def stop(kind: type, error: BaseException, traceback: Any) -> None:
            self._stopped_by, c.R_interrupts_pending = error, 1

        def before_fork() -> None:
            """A copy of this process would wait for ever for a thread that it lacks."""
            c.ptr_R_ProcessEvents = ffi.NULL

        self._poll = ffi.callback("void(*)(void)", lambda: None, onerror=stop)
        self._before_fork = ffi.callback("void(*)(void)", before_fork, onerror=stop)
        address, tag = ffi.cast("DL_FUNC", self._before_fork), c.Rf_install(b"native symbol")
        self.apply(self.own("call_before_fork"), c.R_MakeExternalPtr(address, tag, self.null))

    def own(self, name: str) -> Pointer:
        """Return what the R files beside this one define."""
        return self._own[name].__sexp__._cdata

    def apply(self, function: Pointer, argument: Pointer) -> Held:
        c, has_failed = self._c, self._ffi.new("int *")
        call = self.hold(c.Rf_lang2(function, argument))
        if self._poll:
            c.ptr_R_ProcessEvents = self._poll
        result = c.R_tryEval(call.pointer, c.R_GlobalEnv, has_failed)
        if error := self._stopped_by:
            self._stopped_by, c.R_interrupts_pending = None, 0
            raise error from None
        if has_failed[0]:  # Such as a stack that has no room left for a handler.
            raise RError(self._own["last_error"]()[0].strip())
        return self.hold(result)


@cache
def embedded_r() -> EmbeddedR:
    if not find_spec("rpy2"):
        also = "" if shutil.which("R") or "R_HOME" in os.environ else f" {_INSTALL_R}"
        raise RUnavailable(f"R functions need R and rpy2.{also} Install rpy2 with {_INSTALL_RPY2}.")
    try:
        from rpy2 import rinterface

        return EmbeddedR(rinterface)
    except Exception as error:
        from rpy2.situation import get_r_home

        if not get_r_home():
            raise RUnavailable(f"R functions need R, and none was found. {_INSTALL_R}") from None
        raise RUnavailable(
            f"rpy2 cannot start the R in {get_r_home()} ({error}). Install an rpy2 that fits it, "
            f"with {_INSTALL_RPY2}."
        ) from None


def start_inside(folder: str) -> None:
    """A worker is killed before its R can remove its temporary files, so the parent's R does."""
    with _keeping_variable("TMPDIR"):
        if os.path.isdir(folder):
            os.environ["TMPDIR"] = folder
        embedded_r()


@contextmanager
def _keeping_variable(name: str) -> Iterator[None]:
    usual = os.environ.get(name)
    try:
        yield
    finally:
        os.environ.pop(name, None)
        os.environ.update({} if usual is None else {name: usual})


class _InR:
    """`set.seed` takes 32 bits, with which some of 100,000 replicates would be the same."""

    def seed(self, seed: int) -> None:
        state = hashlib.shake_128(b"%x" % seed).digest(4 * 624)
        embedded_r().next_seed[:] = _SEED_START + state

    def mark_as_taken(self) -> None:
        embedded_r().next_seed[:4] = _NO_SEED

    def getstate(self) -> bytes:
        r = embedded_r()
        if r.next_seed[:4] != _NO_SEED:
            return bytes(r.next_seed)
        state = r.apply(r.own("current_seed"), r.null)
        return r.numbers(state.pointer).tobytes()


R_GENERATOR = _InR()
