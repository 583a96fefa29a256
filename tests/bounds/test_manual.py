from pathlib import Path

from simstudy import bounds

PAGE = Path(__file__).parents[2] / "docs" / "library" / "bounds.md"


def test_the_page_covers_every_public_name():
    text = PAGE.read_text(encoding="utf-8")
    assert [name for name in bounds.__all__ if f"`{name}" not in text] == []
