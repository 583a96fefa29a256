"""The page and the gallery in real browsers, on a desktop, on a phone and on paper."""

import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from simstudy._cli.main import main
from simstudy._core import library
from simstudy._report.page import render
from simstudy._report.rounding import rounded
from tests.programs import program
from tests.support import CONFIG, FUNCTIONS, run_dict

pytestmark = pytest.mark.slow

DESKTOP, PHONE = 1280, 390
WIDE = {
    f"estimator {k}" + " with a long label" * k: lambda n, s, k=k: (k + 1.23456) * s / n
    for k in range(11)
}

# Neither browser may look up a host, report on itself or fetch an update.
CHROMIUM = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-sync",
]
FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
# Playwright can neither print nor turn scripts off in Firefox.
only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    if request.param == "chromium":
        path = program("chromium", "chromium-browser", "google-chrome")
        options = {"args": CHROMIUM}
    else:
        path = program("firefox-esr")
        options = {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX}
        options["env"] = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with sync_playwright() as playwright:
        yield getattr(playwright, request.param).launch(executable_path=path, **options)


@pytest.fixture
def visit(browser):
    """Open a file. A script's error, or anything that the page's policy blocks, fails the test."""
    pages, errors = [], []

    def open_page(path, width=DESKTOP, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture(scope="module")
def factorial(tmp_path_factory):
    """A run's folder, and its page alone in another, as if it had been mailed."""

    def interval(data):
        return {"estimate": data.mean(), "se": data.std(ddof=1) / len(data) ** 0.5}

    folder = tmp_path_factory.mktemp("factorial")
    run_dict(
        replicates=40,
        grid={"n": [5, 20], "scale": [1e-6, 1e6], "noise": {"levels": {"normal": 0, "=1+1": 1}}},
        model=lambda theta, rng, n: theta + rng.standard_normal(n),
        estimators={"wald": interval, "fussé": lambda d: interval(d) if d[0] < 2 else 1 / 0},
        losses={"bias": "measures.bias", "coverage": "measures.coverage"},
    ).save(folder / "run")
    return folder / "run", shutil.copy(folder / "run" / "report.html", folder / "mailed.html")


@pytest.fixture(scope="module")
def wide(made_up, tmp_path_factory):
    """Results with too many columns for any screen, and their page."""
    results = made_up(WIDE, ns=(10**4, 10**6, 10**8), settings=[{"s": s} for s in (1, 2, 3)])
    (path := tmp_path_factory.mktemp("wide") / "report.html").write_text(render(results), "utf-8")
    return results, path


def pasted(page):
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("ControlOrMeta+v")
    text = page.locator("textarea").input_value()
    page.evaluate("document.querySelector('textarea').remove()")
    return text


def top_of(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def test_a_mailed_page_gives_each_file_as_the_run_wrote_it(visit, factorial):
    folder, mailed = factorial
    page = visit(mailed)
    page.get_by_role("button", name="coverage").click()
    for name in ("measure-coverage.pdf", "measure-coverage.png", "risks.csv", "risks.tex"):
        with page.expect_download() as download:
            page.locator(f"a[download='{name}']").click()
        assert download.value.suggested_filename == name
        assert download.value.path().read_bytes() == (folder / name).read_bytes()
    page.get_by_role("button", name="Copy LaTeX").first.click()
    assert pasted(page) == (folder / "risks.tex").read_text("utf-8")


def test_a_copied_table_keeps_its_powers_and_runs_no_formula(visit, factorial):
    page = visit(factorial[1])
    page.get_by_role("button", name="Copy table").first.click()
    whole = pasted(page)
    header, *rows = (line.split("\t") for line in whole.splitlines())
    assert header == ["n", "scale", "noise", "wald", "fussé"]
    assert {(float(row[1]), row[2]) for row in rows} == {
        (scale, noise) for scale in (1e-6, 1e6) for noise in ("normal", "'=1+1")
    }
    assert all(abs(float(row[3].partition(" ± ")[0])) < 1 for row in rows)
    page.get_by_role("button", name="Copy LaTeX").first.click()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('table'))")
    page.keyboard.press("ControlOrMeta+c")
    assert pasted(page) == whole
    assert "10⁶" in page.locator("table").first.inner_text()


def test_the_reader_filters_the_tables_and_switches_the_figure(visit, factorial):
    page = visit(factorial[1])
    images = page.locator("#figures img:visible")
    page.get_by_role("button", name="bias").click()
    assert ["bias" in image.get_attribute("alt") for image in images.all()] == [True]
    for name, value in {"scale": "10⁶", "estimator": "fussé", "loss": "coverage"}.items():
        page.locator("label", has_text=re.compile(f"^{name} ")).locator("select").select_option(
            label=value
        )
    [table] = page.locator("#risks .table:visible").all()
    assert "coverage" in table.inner_text()
    assert "leaves 4 of 8 rows" in table.inner_text()
    for section in ("#risks", "#failures", "#choices"):
        text = "".join(page.locator(f"{section} table:visible").all_inner_texts())
        assert [part in text for part in ("10⁶", "fussé", "10⁻⁶", "wald")] == [1, 1, 0, 0]
    page.get_by_role("button", name="Show all").click()
    page.locator("#risks .table").first.wait_for()
    assert page.locator("#risks tbody tr:visible").count() == 16


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_contents_lead_to_sections_that_no_box_hides(visit, wide, width):
    page = visit(wide[1], width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert top_of(page, "nav") < top_of(page, "img:visible") < top_of(page, "#verdicts")
    assert page.evaluate("""[...document.querySelectorAll("nav a")].every(
        (link) => document.querySelector(link.hash))""")
    assert page.evaluate("""[...document.querySelectorAll(".scroll")].every(
        (box) => box.scrollHeight <= box.clientHeight + 1)""")
    page.get_by_role("link", name="Risks", exact=True).click()
    assert 0 <= top_of(page, "#risks h2") < 150


def test_a_phone_shows_legible_figures_and_keeps_row_labels_in_view(visit, wide, factorial):
    for path in (factorial[1], wide[1]):
        page = visit(path, PHONE)
        # An SVG file has 96 pixels to the inch, so this is the size of its 9 point type.
        size = page.locator("#figure-rates img:visible").evaluate(
            "i => 12 * i.width / i.naturalWidth"
        )
        assert size >= 9.9
    assert page.locator("#figure-rates img:visible").bounding_box()["width"] <= PHONE
    box = page.locator("#risks .scroll").first
    assert box.evaluate("box => (box.scrollLeft = 1e4, box.scrollLeft)") > PHONE
    row = box.locator("tbody tr").last
    label, last = row.locator("th:visible"), row.locator("td").last.bounding_box()
    assert label.inner_text() == "n=10⁸, s=3"
    place = label.bounding_box()
    assert 0 <= place["x"] < place["x"] + place["width"] <= last["x"] < PHONE - last["width"]


@only_chromium
def test_print_has_every_column_and_every_figure(visit, wide, factorial, tmp_path):
    results, path = wide
    visit(path).pdf(path=tmp_path / "page.pdf", format="A4")
    command = [program("pdftotext"), "-bbox", tmp_path / "page.pdf", "-"]
    words = re.findall(r'xMax="([\d.]+)".*>(.*)<', subprocess.check_output(command, text=True))
    assert max(float(right) for right, _ in words) < 595 - 40  # A4 in points, less the margin.
    printed = "".join(word for _, word in words)
    for row in results.risks:
        number = rounded(row.risk, row.se)
        assert f"({number.digits}±{number.error})" in printed
    assert "Howeachriskwasreached" in printed  # It is folded on the screen.
    page = visit(factorial[1], PHONE)
    page.emulate_media(media="print")
    assert page.locator("#figures .usual:visible").count() == 3
    assert page.locator(".on-phones:visible").count() == 0


@only_chromium
def test_without_scripts_all_is_shown_and_no_button_is_dead(visit, factorial):
    page = visit(factorial[1], java_script_enabled=False)
    assert page.locator("#figures img:visible").count() == 3
    assert page.locator("button:visible, select:visible, a:not([href]):visible").count() == 0
    assert page.locator("a[download='rates.pdf']").is_visible()


def test_in_a_notebook_the_contents_stay_inside_the_frame(visit, tmp_path):
    (tmp_path / "notebook.html").write_text(
        f"<meta charset=utf-8>{run_dict()._repr_html_()}", "utf-8"
    )
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    frame.get_by_role("link", name="How to reproduce it").click()
    assert frame.locator("#reproduce").evaluate("() => scrollY") > 0


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    (folder / "mine.py").write_text(FUNCTIONS)
    studies = {name: folder / f"{name}.yaml" for name in ("first", "last")}
    for name, path in studies.items():
        path.write_text(CONFIG.replace("A normal mean", f"The {name} study"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "shipped_studies", lambda: studies)
        main(["gallery", "--jobs=1", f"--out={folder / 'runs'}"])
    return folder / "runs" / "index.html"


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_gallery_leads_to_its_last_study_its_report_and_back(visit, gallery, width):
    page = visit(gallery, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator(".studies a").last.click()
    assert 0 <= top_of(page, "#last h2") < 60
    page.locator("#last").get_by_role("link", name="Open the full report").click()
    page.wait_for_url("**/last/report.html")
    assert page.locator("h1").inner_text() == "The last study"
    page.get_by_role("link", name="Back to the gallery").click()
    page.wait_for_url("**/index.html#last")
    assert 0 <= top_of(page, "#last h2") < 60
