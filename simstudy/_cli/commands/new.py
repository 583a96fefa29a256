import re
import shlex
from argparse import Namespace
from pathlib import Path

from simstudy._cli.scaffold import blank, example
from simstudy._core import library
from simstudy._core.errors import StudyError, suggest
from simstudy._report.terminal import say
from simstudy.config.schema import schema_text

_SCHEMA_FILE = "simstudy.schema.json"


def execute(arguments: Namespace) -> int:
    path = Path(re.sub(r"\.(ya?ml|py)$", "", arguments.name))
    if not re.fullmatch(r"\w[\w.-]*", path.name):
        raise StudyError(arguments.name, "a study's name may hold letters, digits, _, - and dots.")
    files = _files(path.name, arguments.study)
    texts = {path.with_name(name): text for name, text in files.items()}
    for file in texts:
        if file.exists() or file.is_symlink():
            raise StudyError(file, "this file exists, and was left as it is. Choose another name.")
    config = path.with_name(f"{path.name}.yaml")
    texts[config] = f"# yaml-language-server: $schema={_SCHEMA_FILE}\n{texts[config]}"
    if not (schema := path.with_name(_SCHEMA_FILE)).exists():
        texts[schema] = schema_text()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, text in texts.items():
            with file.open("x", encoding="utf-8") as stream:
                stream.write(text)
    except OSError as error:
        raise StudyError(error.filename or path, f"cannot write: {error.strerror}.") from None
    say(f"Wrote {', '.join(map(str, texts))}. Now run:\n  simstudy run {shlex.quote(str(config))}")
    return 0


def _files(name: str, source: str | None) -> dict[str, str]:
    """Return the text of each file by its name."""
    studies, examples = library.shipped_studies(), library.examples()
    if source is None:
        texts = blank.files(f"{name}.py")
    elif (source := Path(source).stem) in examples:
        return example.files(name, examples[source])
    elif source in studies:
        from simstudy._cli.scaffold import shipped

        texts = shipped.files(f"{name}.py", studies[source])
    else:
        hint = suggest(source, [*studies, *examples])
        raise StudyError("--from", f"{source!r} is no shipped study or example.{hint}")
    return dict(zip((f"{name}.yaml", f"{name}.py"), texts, strict=True))
