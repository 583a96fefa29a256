import re
import shlex
from argparse import Namespace
from pathlib import Path

from simstudy._cli.scaffold import blank
from simstudy._core import library
from simstudy._core.errors import StudyError, suggest
from simstudy._report.terminal import say
from simstudy.config.schema import schema_text

_SCHEMA_FILE = "simstudy.schema.json"


def execute(arguments: Namespace) -> int:
    path = Path(re.sub(r"\.(ya?ml|py)$", "", arguments.name))
    if not re.fullmatch(r"\w[\w.-]*", path.name):
        raise StudyError(arguments.name, "a study's name may hold letters, digits, _, - and dots.")
    config, code = (path.with_name(path.name + suffix) for suffix in (".yaml", ".py"))
    for file in (config, code):
        if file.exists() or file.is_symlink():
            raise StudyError(file, "this file exists, and was left as it is. Choose another name.")
    config_text, code_text = _files(code.name, arguments.study)
    texts = {config: f"# yaml-language-server: $schema={_SCHEMA_FILE}\n{config_text}"}
    texts[code] = code_text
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


def _files(code_file: str, study: str | None) -> tuple[str, str]:
    if study is None:
        return blank.files(code_file)
    studies = library.shipped_studies()
    if study not in studies:
        raise StudyError("--from", f"{study!r} is no shipped study.{suggest(study, studies)}")
    from simstudy._cli.scaffold import shipped

    return shipped.files(code_file, studies[study])
