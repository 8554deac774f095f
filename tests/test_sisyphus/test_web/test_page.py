"""The page in Chromium, beside a running manager."""

from pathlib import Path

import pytest

from tests.test_sisyphus.harness import TIMEOUT, Setup, wait_until
from tests.test_sisyphus.test_web.browser import chromium, page_of, visit
from tests.test_sisyphus.test_web.support import View

MARKUP = "<img id=injected src=x>&amp;\"'"
CONFIG = f"""
class Train(Step):
    def __init__(self, name, inputs, code):
        super().__init__(name, inputs, code)
        self.out_rates = self.output_path("learning_rates")

MARKUP = {MARKUP!r}
with tk.block(MARKUP):
    broken = Step("broken", code=f"print({{MARKUP!r}}); raise ValueError({{MARKUP!r}})").add_alias(MARKUP)
    tk.register_output(MARKUP, broken.out)
code = '''
print("x" * 300_000, "\\\\x1b[31mfirst line\\\\x1b[0m", sep="\\\\n")
Path(self.out_rates).write_text("{{1: EpochData(0.1, {{'dev_loss': 4}}), 2: EpochData(0.1, {{'dev_loss': 2.5}})}}")
Path("../output/progress.json").write_text('{{"fraction": 0.25, "seconds_left": 432000}}')
Path("../output/page.html").write_text("<p>as written<script>document.body.append(localStorage.token)</script>")
note("written"); until("go"); print("10%\\\\r100% second line"); until("end")
'''
training = Train("training", [], code).add_alias("the training")
for number in range(60):
    target(f"use{{number}}", [training.out, broken.out])
"""


@pytest.fixture(scope="module")
def view(tmp_path_factory, request):
    setup = Setup(tmp_path_factory.mktemp("page") / "setup")
    request.addfinalizer(setup.stop)
    setup.config(CONFIG)
    view = View(setup.start("manager", "-r", "--http", "0"))
    setup.wait_for_event("written")
    view.wait_for(lambda found: {"error", "running"} <= set(found["states"]))
    view.setup = setup
    return view


@pytest.fixture(scope="module")
def page(view):
    with chromium() as browser, page_of(browser, view) as page:
        yield page


def test_groups_open_and_filters_apply(page, view):
    visit(page, "", ".box.group")
    assert view.token not in page.url
    assert (page.locator(".box").count(), page.locator(".drawing path").count()) == (3, 2)
    page.click(".box.group:has-text('60 jobs')")
    page.wait_for_selector(".side h2:text-is('60 jobs')")
    page.fill("#search", "use1 -use12")
    page.wait_for_selector(".side h2:text-is('10 of 60 jobs')")
    page.reload()
    page.wait_for_selector(".side h2:text-is('10 of 60 jobs')")
    assert page.locator(".box:not(.dimmed)").count() == 10

    visit(page, "", ".side h2:text-is('62 jobs')")
    page.click("#states .error")
    page.wait_for_selector(".side h2:text-is('1 of 62 jobs')")
    assert page.inner_text(".last-error") == f"ValueError: {MARKUP}"


def test_jobs_behind_a_failure_are_blocked_and_lead_to_it(page):
    visit(page, "", "#states .blocked:has-text('60')")
    assert page.locator("#states .waiting").count() == 0
    page.click(".job-list a:has(.blocked):has-text('which has failed')")
    page.click(".job-heading .activity a")
    page.wait_for_selector(".failure")


@pytest.mark.parametrize(
    ("fragment", "selector"),
    [
        ("by=block", ".box.error"),
        ("view=outputs", "tbody"),
        ("job=toy/Step.broken", ".failure pre"),
        ("job=toy/Step.broken&tab=log", ".text:has-text('Traceback')"),
        ("job=toy/Step.broken&tab=arguments", ".tree:has(.key)"),
        ("job=toy/Step.broken&tab=why", ".why:has-text('ValueError')"),
    ],
)
def test_markup_stays_text(page, fragment, selector):
    visit(page, fragment, selector)
    assert "<img id=injected src=x>&amp;" in page.text_content(selector)
    assert page.locator("#injected").count() == 0


def test_a_training_shows_curves_and_the_time_left_also_in_a_narrow_window(page):
    page.mouse.move(0, 0)  # over a chart, it would choose the epoch
    page.set_viewport_size({"width": 380, "height": 700})
    for fragment in ("view=trainings", "job=config/Train.training"):
        visit(page, fragment, f"{'.job' if 'job' in fragment else '.split'} .chart")
        assert page.locator(".legend b").all_inner_texts() == ["2.5", "0.1"]
        page.wait_for_selector(".activity:has-text('25% · 5 d left')")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.set_viewport_size({"width": 1280, "height": 720})


def test_a_log_is_followed_and_leads_back_to_its_start(page, view):
    visit(page, "job=config/Train.training&tab=log", ".text:has-text('first line')")
    assert "Starting" not in page.text_content(".text")
    view.setup.write("go")
    wait_until(lambda: page.text_content(".text").endswith("x\nfirst line\n100% second line\n"))
    page.click("button:text-is('Start')")
    page.wait_for_selector(".text:has-text('Starting run.1')")


def test_a_jobs_own_page_cannot_read_the_token(page):
    visit(page, "job=config/Train.training&tab=files", "a:text-is('Open')")
    with page.expect_popup() as opened:
        page.click("a:text-is('Open')")
    own = opened.value
    own.wait_for_url("**/api/file?*", timeout=1000 * TIMEOUT)
    assert own.evaluate("[document.body.innerText, origin, opener, document.referrer]") == [
        "as written",
        "null",
        None,
        "",
    ]
    own.close()


def test_any_graph_is_grouped_completely_and_drawn_without_overlap(page):
    assert page.evaluate((Path(__file__).parent / "graph_properties.js").read_text()) == []
