"""The pages in headless Chromium, against the real API with a token."""

import re
import subprocess
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.rows import TINY
from tests.support.site import TOKEN, chromium, eventually, settled, sign_in, site_in, watched_page
from trifact_service.api.access import COOKIE, session_cookie

MARKUP = "<img src=x onerror=alert(1)> & co"
# Its parameters are named like keys of the address, and it has a delta of its own.
PLUGIN = '''
import trifact

@trifact.kind
def walk(rng, *, x=10, check=0.5, sort="up", delta=1):
    """A random walk."""
    if rng.random() < 0.05:
        raise ValueError("fell <b>off</b>")
    return {"end": check * rng.normal(size=x).sum()}
'''
# A sample of what repeats is enough for the checker, which is slow.
UNFOLD = """() => {
    const repeats = `.statement:not(#lemma16), .chips > :nth-child(n + 4), tr:nth-child(n + 4),
        #more-parameters > :nth-child(n + 4)`;
    for (const repeat of document.querySelectorAll(repeats)) repeat.remove();
    for (const fold of document.querySelectorAll("details:not([data-open])")) fold.open = true;
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    (folder / "walk.py").write_text(PLUGIN)
    with site_in(folder) as site:
        site.bench.install(folder / "walk.py")
        yield site


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as page:
        page.context.add_cookies(
            [{"name": COOKIE, "value": session_cookie(TOKEN), "url": site.url}]
        )
        yield page


@pytest.fixture
def without_figures(page):
    """They take most of a page's time."""
    empty = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="6"/>'
    page.route(
        "**/figures/*", lambda route: route.fulfill(body=empty, content_type="image/svg+xml")
    )


@pytest.fixture(scope="module")
def sweep(site):
    axes = {"m": [40, 50, 200], "s": [1, 2], "delta": 0.05, "delta_x": [0.1, 0.3]}
    spec = {"name": MARKUP, "trials": 64, "checks": ["lemma15", "lemma13"]}
    return site.bench.run(spec | {"parameters": TINY | axes})


@pytest.fixture(scope="module")
def walks(site):
    axes = {"x": [4, 9], "sort": ["up", "down"], "delta": [1, 2]}
    return site.bench.run({"kind": "walk", "trials": 60, "parameters": axes})


def field(page, name):
    return page.get_by_label(name, exact=True)


def address(page):
    return {key: values[0] for key, values in parse_qs(urlsplit(page.url).query).items()}


def shows_rate(page, experiment, check, **where):
    row = next(experiment.records("violation-rates", check=check, **where))
    judged = row["trials"] - row["undefined"] - row["errors"]
    text = f"Rate {row['rate_text']} · {row['violations']} of {judged} trials violate it"
    expect(page.locator("#rate[aria-busy=false]")).to_contain_text(text)


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path()


def test_from_the_form_to_a_counterexample(page, site):
    page.goto("/new")
    expect(page.locator("#size")).to_contain_text(re.compile(r"4 cells, 8,000 trials.*About \d+ "))
    field(page, "s").fill("3, 60")
    expect(page.locator("[id='parameters.s-error']")).to_contain_text("60 exceeds k = 50")
    field(page, "m").fill("1 200")
    expect(page.locator("[id='parameters.m-error']")).to_contain_text("the number 1200, or")
    for name, text in {
        "s": "2 to 3",
        "m": "300",
        "name": "typed " + MARKUP,
        "trials": "40",
    }.items():
        field(page, name).fill(text)
    assert not re.search("4 cells|Check", page.locator("#size").inner_text())
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text("typed " + MARKUP)
    site.bench.finish()
    page.wait_for_load_state()
    expect(page.locator(".status")).to_have_text("completed")
    experiment = site.bench.client.experiments("typed")[0]
    page.locator("#check").select_option("lemma15.b")
    shows_rate(page, experiment, "lemma15.b", cell=0)
    worst = experiment.counterexamples("lemma15.b", cell=0).iloc[0]
    first = page.locator("#counterexamples tbody tr").first
    expect(first).to_contain_text(re.compile(f"Trial {worst['index']}\\s+{worst['observed']:.4g}"))
    assert np.load(downloaded(page, first.get_by_role("link").first))["B"].shape == (300, 50)
    for name in ("rates", "bound", "curve"):
        expect(page.locator(f"#figure-{name} img")).to_be_visible()

    page.go_back()
    page.go_back()
    expect(field(page, "s")).to_have_value("2 to 3")
    page.reload()
    expect(page.locator("#size")).to_contain_text("2 cells, 80 trials")


@pytest.mark.usefixtures("without_figures")
def test_the_address_holds_the_view_and_everything_follows_it(page, sweep):
    page.goto(f"/experiments/{sweep.id}")
    field(page, "Check").select_option("lemma15.b")
    field(page, "m").select_option("200")
    field(page, "s").select_option("2")
    field(page, "The spec's values of delta_x").select_option("0.3")
    field(page, "Δ slider").press("ArrowLeft")
    where = {"cell": 5, "delta": 0.045, "delta_x": 0.3}
    shows_rate(page, sweep, "lemma15.b", **where)
    assert address(page) == {"check": "lemma15.b"} | {key: str(v) for key, v in where.items()}

    field(page, "Inequality").fill("l_s >= s")
    page.keyboard.press("Enter")
    expect(page.locator("#own-error")).to_contain_text("s_a or s_b")
    expect(page.locator("#rate")).to_have_count(0)
    own = "l_s + delta >= 0.3"
    field(page, "Inequality").fill(own)
    page.keyboard.press("Enter")
    shows_rate(page, sweep, own, **where)
    page.reload()
    shows_rate(page, sweep, own, **where)
    expect(field(page, "Inequality")).to_have_value(own)

    page.get_by_text("Export", exact=True).click()
    rates = pd.read_csv(downloaded(page, page.get_by_role("link", name="rates as csv")))
    assert (set(rates["delta"]), set(rates["check"])) == ({0.045}, {own, *sweep.checks})
    curl, python = (page.locator(f"#{name}").inner_text() for name in ("curl", "python"))
    lines = {}
    exec(
        python.replace('").', f'", "{TOKEN}").', 1).replace(
            "\nexperiment.", "\nrows = experiment."
        ),
        lines,
    )
    (count,) = lines["rows"]["violations"]
    answer = subprocess.check_output(f"TRIFACT_TOKEN={TOKEN}; {curl} -s --noproxy '*'", shell=True)
    assert f'"violations":{count},' in answer.decode()
    expect(page.locator("#rate")).to_contain_text(f" {count} of 64")

    page.go_back()
    page.go_back()
    shows_rate(page, sweep, "lemma15.b", **where)
    expect(field(page, "Check")).to_have_value("lemma15.b")
    (row,) = sweep.records("overview", check="lemma15.b", delta=0.045, delta_x=0.3)
    assert row["worst"]["cell"] != 5
    settled(page)
    page.locator("#overview").get_by_role("link", name="lemma15.b", exact=True).click()
    shows_rate(page, sweep, "lemma15.b", **where | {"cell": row["worst"]["cell"]})
    assert address(page)["cell"] == str(row["worst"]["cell"])


@pytest.mark.usefixtures("without_figures")
def test_the_table_of_cells_sorts_and_filters(page, sweep):
    page.goto(f"/experiments/{sweep.id}?check=lemma15.b")
    field(page, "Only s").select_option("2")
    page.locator("#cells").get_by_role("link", name="Rate").click()
    rows = sorted(
        sweep.records("violation-rates", check="lemma15.b", s=2), key=lambda r: -r["rate"]
    )
    rates = page.locator("#cells [data-heading=Rate]")
    expect(rates).to_have_text([row["rate_text"] for row in rows])
    page.get_by_text("Tightness in").click()
    expect(page.locator("#tightness")).to_contain_text("observed/bound")
    page.reload()
    expect(rates).to_have_text([row["rate_text"] for row in rows])
    expect(page.locator("#tightness")).to_be_visible()


@pytest.mark.usefixtures("without_figures")
def test_no_number_stands_under_a_view_that_it_is_not_for(page, sweep):
    page.goto(f"/experiments/{sweep.id}?check=lemma15.b")
    shows_rate(page, sweep, "lemma15.b", cell=0)
    held = []
    page.route("**/parts/rate?*", lambda route: route.abort() if held else held.append(route))
    field(page, "m").select_option("50")
    eventually(lambda: page.title() and held)  # only a call to the browser delivers its events
    expect(page.locator("#rate strong")).to_be_hidden()
    held[0].abort()
    expect(page.locator("#rate")).to_have_text("The server does not answer.")
    page.unroute("**/parts/rate?*")
    shows_rate(page, sweep, "lemma15.b", cell=2)

    page.route(f"**/experiments/{sweep.id}?*", lambda route: route.abort())
    field(page, "m").select_option("200")
    expect(page.locator("#connection")).to_contain_text("does not answer")
    expect(page.locator(".slot:not(:empty)")).to_have_count(0)
    page.unroute(f"**/experiments/{sweep.id}?*")
    shows_rate(page, sweep, "lemma15.b", cell=4)


@pytest.mark.usefixtures("without_figures")
def test_steering_and_what_happens_elsewhere(page, site):
    experiment = site.bench.run({"name": "steered", "trials": 5, "seed": 7, "parameters": TINY})
    page.goto(f"/experiments/{experiment.id}")
    field(page, "trials a cell").fill("500000")
    page.keyboard.press("Enter")
    expect(page.locator(".status")).to_have_text("queued")
    site.stop()
    try:
        expect(page.locator("#connection")).to_contain_text("does not answer")
        expect(page.locator("#progress")).to_have_text("Progress unknown")
    finally:
        site.start()
    expect(page.locator(".status")).to_have_text("queued")
    expect(page.locator("#connection")).to_be_hidden()

    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status")).to_have_text("cancelled")
    page.mouse.down(click_count=2)  # the second half of a slow double click
    page.mouse.up(click_count=2)
    page.get_by_text("Rename").click()
    field(page, "Name").fill("renamed")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("renamed")
    assert experiment.refresh().status == "cancelled"
    field(page, "trials a cell").fill("4")
    page.keyboard.press("Enter")
    expect(page.locator("#trouble")).to_contain_text("at least 5")
    field(page, "trials a cell").fill("5")
    page.keyboard.press("Enter")
    expect(page.locator(".status")).to_have_text("completed")

    experiment.delete()
    expect(page.locator("main")).to_contain_text("may have been deleted")
    other = site.bench.client.submit({"name": "doomed", "parameters": TINY}).cancel()
    page.goto(f"/experiments/{other.id}")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    assert site.bench.client.experiments("doomed") == []


@pytest.mark.usefixtures("without_figures")
def test_find_clone_paste_and_change_the_kind(page, site, sweep, walks, tmp_path):
    page.goto("/")
    links = page.locator("#experiments a")
    field(page, "Kind").select_option("walk")
    expect(links).to_have_text([f"Experiment {walks.id}"])
    field(page, "Kind").select_option("")
    field(page, "Search").fill(sweep.id[:8].upper())
    expect(links).to_have_text([MARKUP])
    page.reload()
    links.click()
    page.get_by_role("link", name="Clone").click()
    expect(page.locator("#size")).to_contain_text("6 cells, 384 trials")
    file = downloaded(page, page.get_by_role("button", name="Download as YAML"))
    assert repr(site.bench.client.validate(file)["spec"]) == repr(sweep.spec)

    field(page, "trials").fill("7")
    field(page, "kind").select_option("walk")
    expect(page.locator("#size")).to_contain_text("1 cell, 7 trials, 1 check")
    expect(field(page, "name")).to_have_value("")
    expect(field(page, "delta")).to_have_value("")
    page.get_by_text("Paste a spec").click()
    field(page, "YAML or JSON").fill(walks.spec_yaml())
    page.get_by_role("button", name="Fill in the form").click()
    expect(page.locator("#size")).to_contain_text("8 cells, 480 trials")
    expect(field(page, "sort")).to_have_value("up, down")


def test_a_plugins_kind_has_its_page(page, walks):
    page.goto(f"/experiments/{walks.id}")
    expect(page.locator("#summary")).to_contain_text("end")
    expect(page.locator("#figure-statistics img")).to_be_visible()
    page.locator("#errors summary").first.click()
    expect(page.locator("#errors pre").first).to_contain_text('raise ValueError("fell <b>off</b>")')
    for name, value in {"x": "9", "sort": "down", "delta": "2"}.items():
        field(page, name).select_option(value)
    field(page, "Inequality").fill("end <= 0")
    page.keyboard.press("Enter")
    shows_rate(page, walks, "end <= 0", cell=7)
    assert address(page) == {"check": "end <= 0", "cell": "7"}
    for name in ("rates", "heatmap", "bound"):
        expect(page.locator(f"#figure-{name} img")).to_be_visible()
    expect(page.locator("#slider, #figure-curve")).to_have_count(0)


def test_a_link_leads_through_signing_in_to_its_view(page, sweep):
    page.context.clear_cookies()
    page.goto(link := f"/experiments/{sweep.id}?check=l_s%2B1%3E%3D2&cell=1")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not the server's token")
    sign_in(page)
    shows_rate(page, sweep, "l_s+1>=2", cell=1)
    assert page.url.endswith(link)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto("/login?next=//other.test/")
    sign_in(page)
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_is_accessible_and_fits(page, sweep, theme, width):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 800})
    folds = "&".join(f"open={name}" for name in ("tightness", "smallest-delta", "compare"))
    overflow = """[document.documentElement, ...document.querySelectorAll(".scroll")]
        .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.ariaLabel)"""
    for path in (
        "",
        "new",
        "catalogue",
        "login",
        "no/such/page",
        f"experiments/{sweep.id}?{folds}",
    ):
        page.goto(path)
        settled(page)
        page.evaluate(UNFOLD)
        assert page.evaluate(overflow) == [], path
        found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
        assert found.violations_count == 0, f"{path}\n{found.generate_report()}"
    corner = """(image) => {
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.drawImage(image, -2, -2);
        return `rgb(${canvas.getImageData(0, 0, 1, 1).data.slice(0, 3).join(", ")})`;
    }"""
    expect(page.locator("body")).to_have_css(
        "background-color", page.locator("#figure-bound img").evaluate(corner)
    )
