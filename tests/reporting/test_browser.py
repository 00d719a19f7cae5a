"""The report in headless Chromium, which opens only the local file and is offline."""

import shutil

import pytest
from plot.example_store import FORMULA, MARKUP, TITLE

import cosmoxr as cx

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH.")

# Where on the screen a figure draws the point whose text starts with a name.
PLACE = """(figure, name) => {
  const { axes, panels: [panel] } = JSON.parse(figure.querySelector("script").textContent);
  const mark = panel.marks.find((m) => m.hover.length);
  const i = mark.hover.findIndex((text) => text.startsWith(name));
  const share = ({ limits: [low, high], log }, v) =>
    log ? Math.log(v / low) / Math.log(high / low) : (v - low) / (high - low);
  const frame = figure.querySelector(".panel > path");
  frame.scrollIntoView({ block: "center" });
  const box = frame.getBoundingClientRect();
  return [box.left + box.width * share(axes[panel.x], mark.x[i]),
          box.bottom - box.height * share(axes[panel.y], mark.y[i])];
}"""


@pytest.fixture(scope="module")
def opened(store, tmp_path_factory):
    """The page, and all that it has logged or asked for."""
    path = cx.report(store, tmp_path_factory.mktemp("browser") / "report.html")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, events = browser.new_page(offline=True), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: events.append(happened))
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach((part) => { part.open = true; })")
        yield page, events
        browser.close()


def figure_titled(page, title):
    return page.locator("figure", has=page.locator("figcaption", has_text=title)).first


def test_every_figure_is_drawn_with_no_error_and_no_request(opened, store):
    page, events = opened
    drawn = page.evaluate(
        """[...document.querySelectorAll("figure")].map((figure) => [
             figure.querySelectorAll(".panel").length,
             [...figure.querySelectorAll(".panel .mark")].some((mark) => mark.getBBox().width > 0),
             /NaN|undefined|Infinity/.test(figure.querySelector(":scope > svg").outerHTML)])"""
    )
    assert drawn == [[len(figure.panels), True, False] for figure in cx.plot.gallery(store).values()]
    assert not events


@pytest.mark.parametrize("title", ["Hubble diagram", "Influence: mine", "Leave-one-out residuals"])
@pytest.mark.parametrize("name", [MARKUP, FORMULA])
def test_hover_names_a_supernova_as_text(opened, title, name):
    page, events = opened
    page.mouse.move(*figure_titled(page, title).evaluate(PLACE, name))
    tip = page.locator(".cosmoxr-hover")
    assert tip.is_visible() and tip.inner_text().startswith(name)
    assert tip.locator("*").count() == 0 and not events


def test_the_title_is_text(opened):
    page, _ = opened
    assert page.title() == page.inner_text("h1") == TITLE


def test_zoom_and_the_legend(opened):
    page, events = opened
    figure = figure_titled(page, "Hubble diagram")
    x, y = figure.evaluate(PLACE, "sn40")

    def texts():
        return figure.locator(":scope > svg text").all_text_contents()

    whole = texts()
    page.mouse.move(x - 30, y - 20)
    page.mouse.down()
    page.mouse.move(x + 30, y + 20)
    page.mouse.up()
    assert texts() != whole
    page.mouse.dblclick(x, y)
    assert texts() == whole

    before = figure.locator(".panel .mark").count()
    figure.get_by_role("button", name="flat wCDM").click()
    assert figure.locator(".panel .mark").count() == before - 2
    assert not events
