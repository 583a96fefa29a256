import json
import shlex
from collections import Counter
from html.parser import HTMLParser

import pytest

from simstudy._cli.main import main
from simstudy._core import library
from simstudy._core.records import Check, Comparison, Fault
from simstudy._report.page import render

pytestmark = pytest.mark.slow

CODE = """
def truth(): return 0.0
def observe(theta, rng, n): return theta + n**-0.5
def plain(data): return data
def fussy(data, n):
    if n > 500: raise ValueError("too many")
    return data
"""
CONFIG = """
title: A mean
claim: Its risk is 1/n.
replicates: 100
grid: {n: [10, 100, 1000]}
theta: mine.py:truth
model: mine.py:observe
estimators: {plain: mine.py:plain}
loss: squared_error
rate: 1/n
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = Counter(), [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "mean.yaml").write_text(CONFIG)
    return tmp_path


def test_the_page_is_self_contained_and_leads_with_what_was_found(made_up):
    results = made_up({"mine": lambda n: 1 / n})
    results.risks[0].seconds = 0.00123
    results.comparisons = [Comparison({"n": 10}, "loss", "b", "mine", 1.0, 0.1, 2.0, 0.2, False)]
    page = Page(render(results))
    assert "img" in page.tags
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    parts = ["1 match.", "Download:", "mine follows the rate", "fitted range", "0.1000 ± 0.0020"]
    parts += ["1 in 167", "No replicate failed.", "1.2 ms", "2.00 ± 0.20unpaired"]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)


def test_users_text_stays_text_on_the_page(made_up):
    tag = "<script>x</script>"
    results = made_up({tag: lambda n, s: 1 / n}, settings=[{"s": tag}], rate=tag)
    results.title, results.claim = tag, rf"{tag} $a<b$"
    results.notes, results.warnings, results.rates[0].reason = [tag], {tag: 1}, tag
    results.checks = [Check("shortcut", tag, tag, False, tag)]
    results.faults = [Fault(tag, tag, tag, 1, [tag])]
    results.manifest = {
        "arguments": [tag],
        "directory": tag,
        "config": {tag: tag},
        "sources": {"mine": "KEY = 'private'"},
    }
    page = Page(render(results, figures=[]))
    assert page.tags["script"] == 1  # The page's own.
    assert "svg" in page.tags
    assert page.text.count(tag) > 13
    assert "&lt;" not in page.text
    assert "private" not in page.text  # The page is for sharing, and the user's code may not be.


def test_report_redraws_any_run_without_the_users_code(folder, capsys):
    run = ["run", "mean.yaml", "--jobs=1", "--no-report"]
    assert main(run) == main([*run, "--set=n=[20, 200, 2000]"]) == 0
    (folder / "mine.py").unlink()
    out = folder / "runs" / "mean"
    assert main(["report", "mean", "--run", "1"]) == 0
    assert "| 1000 |" in (out / "risks.md").read_text(encoding="utf-8")
    assert "\n1000," in (out / "risks.csv").read_text()
    listed = json.loads((out / "manifest.json").read_text())["outputs"]
    assert {"report.html", "rates.pdf", "rates.svg", "rates.tex"} <= set(listed)
    assert all((out / name).is_file() for name in listed)
    assert main(["report", "mean", "--run", "3"]) == main(["report", "nowhere"]) == 2
    assert not (folder / "nowhere").exists()


def test_the_printed_replay_command_raises_the_error_again(folder, capsys):
    changed = "--set=estimators={it's fussy: mine.py:fussy}"
    assert main(["run", "mean.yaml", "--jobs=1", "--no-report", changed]) == 1
    [command] = [line for line in capsys.readouterr().out.splitlines() if "simstudy replay" in line]
    assert main(shlex.split(command)[1:]) == 1
    assert "ValueError: too many" in capsys.readouterr().err


def test_the_gallery_goes_on_after_a_failure(folder, monkeypatch, capsys):
    texts = {
        "broken": "model: [",
        "wrong": CONFIG.replace("rate: 1/n", "rate: n^-2"),
        "good": CONFIG,
    }
    for name, text in texts.items():
        (folder / f"{name}.yaml").write_text(text)
    studies = {name: folder / f"{name}.yaml" for name in texts}
    monkeypatch.setattr(library, "shipped_studies", lambda: studies)
    assert main(["gallery", "--jobs=1", "--out=all"]) == 1
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[:3]]
    assert lines == [["broken", "FAILED"], ["wrong", "FAILED"], ["good", "ok"]]
    page = Page((folder / "all" / "index.html").read_text(encoding="utf-8"))
    for part in ("1 of 3 studies", "It could not run", "Its risk is 1/n.", "plain is slower"):
        assert part in page.text
    files = [address for address in page.addresses if not address.startswith(("#", "data:"))]
    assert len(files) == 2
    assert all((folder / "all" / address).is_file() for address in files)
    del studies["broken"], studies["wrong"]
    assert main(["gallery", "--jobs=1", "--out=all"]) == 0


def test_the_page_counts_the_alarms_that_it_leaves_out(made_up):
    results = made_up({"mine": lambda n: 1 / n})
    results.alarms = [f"Alarm {number}." for number in range(1, 131)]
    text = Page(render(results, [])).text
    assert "Alarm 100. 30 more are left out." in text
