"""The one R of this process: starting it, its console, its generator, and stopping it in a call."""

from __future__ import annotations

import hashlib
import os
import shutil
import signal
import sys
import threading
import warnings
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

_INSTALL_R = (
    "Install R from https://cran.r-project.org, or with `apt install r-base r-base-dev` or "
    "`conda install -c conda-forge r-base`, and put `R` on the PATH."
)
_INSTALL_RPY2 = '`pip install rpy2`, or `pip install "rpy2<3.6"` if your R is older than 4.5'
# `.Random.seed` of R's default generator begins with its kind and a position, before 624 words.
_SEED_START = np.array([10403, 624], np.intc).tobytes()
_NO_SEED = bytes(4)


class RUnavailable(Exception):
    """R or rpy2 is missing, or they do not fit together."""


class EmbeddedR:
    """`api` is `rpy2.rinterface`. Any other name is a function of the R files beside this one."""

    def __init__(self, api: Any) -> None:
        self.api = api
        self._stopped_by: BaseException | None = None
        if not api.embedded.isinitialized():  # A notebook that uses rpy2 keeps its own console.
            self._start()
        base = api.baseenv
        if not base["l10n_info"]()[1][0]:
            base["Sys.setlocale"](
                "LC_CTYPE", "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
            )
        self._own = base["new.env"](parent=api.baseenv)
        for name in ("calling.R", "loading.R", "converting.R"):
            base["eval"](api.parse(Path(__file__).with_name(name).read_text("utf-8")), self._own)
        self._seed = self._own["next_seed"]
        self.next_seed = self._seed.memoryview().cast("B")

    def _start(self) -> None:
        on_interrupt = signal.getsignal(signal.SIGINT)
        with warnings.catch_warnings(action="ignore"):  # Of variables that the parent's R has set.
            self.api.initr(interactive=False)
        if on_interrupt is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)  # rpy2 replaces it.
        if os.name != "posix":
            return
        # Python runs a signal's handler when R calls back, and rpy2's callbacks would drop what
        # the handler raises.
        ffi, library = self.api.openrlib.ffi, self.api.openrlib.rlib

        def write(text: Any, size: int, is_message: int) -> None:
            stream = sys.stderr if is_message else sys.stdout
            stream.write(ffi.unpack(text, size).decode(errors="replace"))

        def stop(kind: type, error: BaseException, traceback: Any) -> None:
            self._stopped_by, library.R_interrupts_pending = error, 1

        self._callbacks = (
            ffi.callback("void(*)(const char *, int, int)", write, onerror=stop),
            ffi.callback("void(*)(void)", lambda: None, onerror=stop),
        )
        library.ptr_R_WriteConsoleEx, library.ptr_R_ProcessEvents = self._callbacks

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = partial(self.call, self._own[name])
        return found

    def call(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        finally:
            if error := self._stopped_by:
                self._stopped_by, self.api.openrlib.rlib.R_interrupts_pending = None, 0
                raise error from None

    def words(self, texts: Any) -> Any:
        return self.api.StrSexpVector(list(texts))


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
    usual = os.environ.get("TMPDIR")
    if os.path.isdir(folder):
        os.environ["TMPDIR"] = folder
    try:
        embedded_r()
    finally:
        os.environ.pop("TMPDIR", None)
        os.environ.update({} if usual is None else {"TMPDIR": usual})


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
        return r.current_seed().memoryview().tobytes()


R_GENERATOR = _InR()
