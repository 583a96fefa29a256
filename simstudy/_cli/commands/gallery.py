import traceback
from argparse import Namespace
from pathlib import Path
from time import monotonic

from simstudy._api import running
from simstudy._api.folders import note_written, replaceable
from simstudy._api.painter import Painter
from simstudy._core import library
from simstudy._core.errors import StudyError
from simstudy._report import gallery, wording
from simstudy._report.files import write_atomically
from simstudy._report.gallery import Exhibit
from simstudy._report.outcome import Outcome
from simstudy._report.terminal import say


def execute(arguments: Namespace) -> int:
    folder: Path = arguments.out
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StudyError(folder, f"cannot write to this folder: {error.strerror}.") from None
    studies, index = library.shipped_studies(), folder / gallery.FILE_NAME
    exhibits = [Exhibit(name) for name in studies]
    _write_index(index, exhibits)  # The studies' pages link back to it only if it is there.
    for place, (name, config) in enumerate(studies.items()):
        began = monotonic()
        # By its name, unless a file here has that name and would be run instead.
        request = running.Request(config if Path(name).is_file() else name, jobs=arguments.jobs)
        exhibits[place] = exhibit = _run(request, folder / name)
        _write_index(index, exhibits)
        status = "ok" if exhibit.as_expected else "FAILED"
        outcome = wording.printable(exhibit.outcome.text)
        say(f"{name:{max(map(len, studies))}}  {status:6} {monotonic() - began:5.1f} s  {outcome}")
    say(f"\n{gallery.summary(exhibits).text} The index is {index}")
    return int(not all(exhibit.as_expected for exhibit in exhibits))


def _write_index(index: Path, exhibits: list[Exhibit]) -> None:
    replaceable(index.parent, [index])
    note_written(index.parent, [write_atomically(index, gallery.render_gallery(exhibits))])


def _run(request: running.Request, folder: Path) -> Exhibit:
    try:
        return Exhibit.of(running.run(request, folder, Painter(), progress=False), folder)
    except StudyError as error:
        cause = str(error)
    except Exception as error:  # A bug in one study must not hide the state of the others.
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}"
    return Exhibit(folder.name, Outcome("bad", f"It could not run: {cause}"))
