"""A copy of an example under another name."""

from pathlib import Path


def files(name: str, config: Path) -> dict[str, str]:
    """Return the config and the code files beside it, which it then names by their new names."""
    text, code = config.read_text(encoding="utf-8"), {}
    for path in sorted(set(config.parent.glob(f"{config.stem}.*")) - {config}):
        code[name + path.suffix] = path.read_text(encoding="utf-8")
        text = text.replace(f"{path.name}:", f"{name}{path.suffix}:")
    return {f"{name}.yaml": text, **code}
