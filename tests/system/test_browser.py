"""The pages in headless Chromium, against a real server that has a token."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import Running
from tests.support.rows import TINY

TOKEN = "open-sesame"
MARKUP = "<img src=x onerror=alert(1)> & co"
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Running(
        tmp_path_factory.mktemp("web"), "serve", "--port", 0, env={"TRIFACT_TOKEN": TOKEN}
    ) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or pytest.skip("Chromium is not installed")
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE.split())


@pytest.fixture
def page(browser, server):
    """Signed in by keyboard. The test fails if a script throws, or a request leaves the server."""
    page, trouble = browser.new_context(base_url=server.url).new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on(
        "dialog",
        lambda dialog: dialog.accept() if dialog.type == "confirm" else trouble.append(dialog),
    )
    page.on(
        "console",
        lambda message: "Content Security Policy" in message.text and trouble.append(message.text),
    )
    page.on(
        "request",
        lambda request: (
            request.url.removeprefix("blob:").startswith((server.url, "data:"))
            or trouble.append(request.url)
        ),
    )
    page.goto("/")
    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not the server's token")
    page.get_by_label("token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    yield page
    page.context.close()
    assert trouble == []


def is_drawn(page, name):
    expect(page.locator(f"#figure-{name} img")).to_be_visible()
    return page.locator(f"#figure-{name} img").evaluate(
        "image => image.decode().then(() => image.naturalWidth > 0)"
    )


def test_from_the_form_to_a_counterexample(page, server):
    page.get_by_role("link", name="New experiment").click()
    expect(page.locator("#size")).to_contain_text("4 cells, 8,000 trials")
    page.get_by_label("s", exact=True).fill("3, 60")
    expect(page.locator("[id='parameters.s-error']")).to_contain_text("60 exceeds k = 50")
    page.get_by_label("s", exact=True).fill("2 to 3")
    page.get_by_label("name", exact=True).fill(MARKUP)
    page.get_by_label("trials", exact=True).fill("200")
    expect(page.locator("#size")).to_contain_text("8 cells, 1,600 trials")
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".status")).to_have_text("completed")
    assert all(is_drawn(page, name) for name in ("rates", "heatmap", "bound", "curve"))
    experiment = server.client(TOKEN).experiments()[0]
    page.locator("#check").select_option("lemma15.b")
    page.get_by_label("Δ slider").focus()
    page.keyboard.press("ArrowRight")
    (row,) = experiment.records("violation-rates", check="lemma15.b", cell=0, delta=0.055)
    expect(page.locator("#rate")).to_contain_text(
        f"{row['violations']} of 200 trials violate it at Δ = 0.055"
    )
    with page.expect_download() as download:
        page.get_by_role("link", name=re.compile("as npz")).first.click()
    assert np.load(download.value.path())["B"].shape == (300, 50)

    page.get_by_label("Inequality").fill("l_s >= nonsense")
    page.keyboard.press("Enter")
    expect(page.locator("#own-error")).to_contain_text("unknown name 'nonsense'")
    page.get_by_label("Inequality").fill("l_s >= 2")
    page.keyboard.press("Enter")
    expect(page.locator("#rate")).to_contain_text("200 of 200")
    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="rates as csv").click()
    assert "lemma15.b" in download.value.path().read_text()
    page.goto("/")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()


def test_extend_cancel_and_delete(page, server):
    experiment = server.client(TOKEN).submit({"name": "steered", "trials": 5, "parameters": TINY})
    page.get_by_role("link", name="steered").click()
    expect(page.locator(".status")).to_have_text("completed")
    page.get_by_label("Trials a cell").fill("900000000")
    page.get_by_role("button", name="Extend").click()
    expect(page.locator("#progress")).to_contain_text("left")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status")).to_have_text("cancelled")
    expect(page.locator("#rate")).to_contain_text("confidence sequence")
    assert experiment.refresh().trials_done > 5
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    assert experiment.id not in [other.id for other in server.client(TOKEN).experiments()]


def test_every_page_fits_a_narrow_window(page, server):
    spec = {
        "kind": "recovery",
        "trials": 2,
        "parameters": TINY | {"s": [1, 2], "method": ["auto", "paper"]},
    }
    experiment = server.client(TOKEN).submit(spec).wait(120, progress=False)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/new", "/catalogue", f"/experiments/{experiment.id}"):
        page.goto(path, wait_until="networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    assert is_drawn(page, "convergence")
    assert is_drawn(page, "heatmap")


def test_the_catalogue_is_typeset_and_the_api_docs_work_offline(page):
    page.goto("/catalogue")
    expect(page.locator("#lemma16 .corrected math msqrt")).to_be_visible()
    page.goto("/docs")
    expect(page.get_by_text("/v1/experiments/{id}/violation-rates")).to_be_visible()


def figure_texts(page, name):
    """The labels of the figure on the page, read from the file behind its link."""
    expect(page.locator(f"#figure-{name} img")).to_be_visible()
    link = page.locator(f"#figure-{name}").get_by_role("link", name="svg").get_attribute("href")
    return re.findall(r"<!-- (.*?) -->", page.request.get(link).text())


def test_paired_axes_and_solvers_without_iterations_are_drawn_whole(page, server):
    client = server.client(TOKEN)
    parameters = TINY | {"n": [61, 72, 83], "m": [41, 52, 63]}
    paired = client.submit({"trials": 5, "parameters": parameters, "paired": [["n", "m"]]})
    parameters = TINY | {"iterations": [1, 2], "method": ["paper", "auto"]}
    solvers = client.submit({"kind": "recovery", "trials": 1, "parameters": parameters})

    page.goto(f"/experiments/{paired.wait(120, progress=False).id}")
    assert {"61", "72", "83", "41", "52", "63"} <= set(figure_texts(page, "rates"))
    expect(page.locator("#figure-heatmap")).to_have_count(0)
    page.goto(f"/experiments/{solvers.wait(120, progress=False).id}")
    assert {"method=auto", "method=paper"} <= set(figure_texts(page, "rates"))
    assert not {"unset", "-"} & set(figure_texts(page, "heatmap"))


def test_the_page_rounds_a_tie_as_the_terminal_does(page, server):
    experiment = server.client(TOKEN).submit({"trials": 16, "parameters": TINY})
    fifth, sixth = sorted(experiment.wait(120, progress=False).trials()["l_s"])[4:6]
    page.goto(f"/experiments/{experiment.id}")
    expect(page.locator("#rate")).to_contain_text("Rate")
    page.get_by_label("Inequality").fill(f"l_s >= {(fifth + sixth) / 2}")
    page.keyboard.press("Enter")
    expect(page.locator("#rate")).to_contain_text("Rate 0.312 · 5 of 16")
