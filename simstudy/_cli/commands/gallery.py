import traceback
from argparse import Namespace
from pathlib import Path
from time import monotonic

from simstudy._api import running
from simstudy._api.folders import note_written, replaceable
from simstudy._core import library
from simstudy._core.errors import StudyError
from simstudy._report import wording
from simstudy._report.files import write_atomically
from simstudy._report.page import Exhibit, render_gallery
from simstudy._report.terminal import say


def execute(arguments: Namespace) -> int:
    folder: Path = arguments.out
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StudyError(folder, f"cannot write to this folder: {error.strerror}.") from None
    studies, exhibits = library.shipped_studies(), []
    for name, config in studies.items():
        began = monotonic()
        # By its name, unless a file here has that name and would be run instead.
        request = running.Request(config if Path(name).is_file() else name, jobs=arguments.jobs)
        exhibits.append(exhibit := _run(name, request, folder / name))
        status = "ok" if exhibit.as_expected else "FAILED"
        outcome = wording.printable(exhibit.outcome)
        say(f"{name:{max(map(len, studies))}}  {status:6} {monotonic() - began:5.1f} s  {outcome}")
    replaceable(folder, [index := folder / "index.html"])
    note_written(folder, [write_atomically(index, render_gallery(exhibits))])
    fine = sum(exhibit.as_expected for exhibit in exhibits)
    say(f"\n{fine} of {len(exhibits)} studies came out as expected. The index is {index}")
    return int(fine < len(exhibits))


def _run(name: str, request: running.Request, folder: Path) -> Exhibit:
    try:
        return Exhibit(name, running.run(request, folder, report=True, progress=False))
    except StudyError as error:
        return Exhibit(name, error=str(error))
    except Exception as error:  # A bug in one study must not hide the state of the others.
        traceback.print_exc()
        return Exhibit(name, error=f"{type(error).__name__}: {error}")
