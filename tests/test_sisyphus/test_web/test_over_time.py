"""A page in Chromium that stays open while jobs run again, configs are edited and managers end."""

import shutil

import pytest

from tests.test_sisyphus.harness import TWO_SLOTS, wait_until
from tests.test_sisyphus.test_web.browser import chromium, page_of, set_hidden, visit
from tests.test_sisyphus.test_web.support import View, states

RECIPE = """
from toy import *

class Train(Job):
    def __init__(self, rate, wait_for="settings.py"):
        self.wait_for = wait_for
        self.out_rates = self.output_path("learning_rates")
        self.out_wer = self.output_var("wer")

    def run(self):
        wer = float(Path(gs.BASE_DIR, "wer").read_text())
        print("The WER is", wer)
        Path(self.out_rates).write_text(f"{{1: EpochData(0.1, {{'dev_loss': {wer}}})}}")
        note("training")
        until(self.wait_for)
        self.out_wer.set(wer)

def train(name, *args):
    tk.register_output(name, Train(*args).add_alias(name).out_wer)
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def setup(setup):
    setup.write("recipe/lab.py", RECIPE)
    setup.write("wer", "12.5")
    return setup


def configure(setup, text):
    setup.write("draft", f"from lab import *\n{text}").replace(setup.path / "config.py")


def test_pages_in_the_background_catch_up_with_a_rerun_and_with_drift(setup, browser):
    setup.settings(TWO_SLOTS, "JOB_AUTO_CLEANUP = True")
    configure(setup, "train('ctc', 1)")
    setup.run()
    view = View(setup.start("web", "--port", "0"))
    job = view.get("setup")["jobs"][0]["id"]
    places = {
        "view=outputs": "td code",
        "view=trainings": ".legend",
        f"job={job}": ".job:has(.legend:has-text('{0}')) td code",
        f"job={job}&tab=log": ".text",
        f"job={job}&tab=files&file=output/wer": ".text",
    }
    with page_of(browser, view) as first:
        visit(first, f"job={job}&tab=why", ".why:has-text('finished')")
        tabs = {first.context.new_page(): place for place in places}
        for tab, place in tabs.items():
            tab.goto(f"{view.url}#{place}")
            tab.wait_for_selector(f"{places[place].format(12.5)}:has-text('12.5')")
            set_hidden(tab, True)
        shutil.rmtree(setup.path / "work" / job)
        setup.write("wer", "11.5")
        setup.run()
        view.wait_for(lambda found: found["states"] == ["finished"])
        for tab, place in tabs.items():
            set_hidden(tab, False)
            tab.wait_for_selector(f"{places[place].format(11.5)}:has-text('11.5')")
            assert "12.5" not in "".join(tab.locator(".legend, td code, .text").all_inner_texts())
            tab.close()
        setup.write("recipe/lab.py", RECIPE.replace("The WER is", "WER:"))
        first.wait_for_selector(".why:has-text('Drift: recipe/lab.py')")


def test_a_training_stays_in_view_when_its_config_is_edited(setup, browser):
    configure(setup, "train('ctc', 1e-3, 'go')")
    manager = setup.start("manager", "-r")
    setup.wait_for_event("training")
    view = View(setup.start("web", "--port", "0"))
    with page_of(browser, view) as page:
        page.click(".job-list a:has(.running)")
        configure(setup, "train('ctc', 2e-3, 'go')")
        page.wait_for_selector(".job-heading:has(.running):has-text('No target of the configs needs this job')")
        page.wait_for_selector(".legend:has-text('12.5')")
        for tab, text in [("Log", "The WER is"), ("Arguments", "1e-3"), ("Why", "running, but needed by no target")]:
            page.click(f".job .tabs a:text-is('{tab}')")
            page.wait_for_selector(f".job .card:has-text('{text}')")
        assert "needed by no target of these configs:\n  running  ctc (lab/Train." in setup.sis("status")

        visit(page, "view=trainings", ".job-list div:has(.running):has(.stray-mark)")
        page.click(".job-list div:has(.runnable) a")
        page.click(".job .tabs a:text-is('Why')")
        page.wait_for_selector(".why:has-text('rate 1e-3 -> 2e-3')")
        setup.write("go")
        manager.finish()
        visit(page, "", ".job-list a:has(.finished):has(.stray-mark)")


def test_a_managers_page_shows_how_it_ended_or_else_that_it_does_not_know(setup, browser):
    configure(setup, "train('ctc', 1, 'go')")
    view = View(setup.start("manager", "-r", "--http", "0"))
    with page_of(browser, view) as page:
        hidden = page.context.new_page()
        hidden.goto(view.url)
        hidden.click(".job-list a:has(.running)")
        hidden.wait_for_selector("td .running")
        set_hidden(hidden, True)
        visit(page, "view=outputs", "td .running")
        setup.write("go")
        view.running.finish()
        page.wait_for_selector("#manager:text-is('not connected')")
        assert page.locator("tbody tr:has(.finished) code").all_inner_texts() == ["12.5"]
        assert "The manager has ended" in page.inner_text("#connection")
        set_hidden(hidden, False)
        hidden.wait_for_selector("td .unknown")
        assert hidden.locator(".badge.running, .box.running").count() == 0


def test_searching_and_ticking_among_many_trainings(setup, browser):
    configure(setup, "for number in range(12, 0, -1): train(f'lr/{number}', number)")
    setup.run()
    view = View(setup.start("web", "--port", "0"))

    def wait_for_curves(names):
        legend = page.locator(".chart").first.locator(".legend .run")
        wait_until(lambda: set(legend.all_inner_texts()) == {f"lr/{name}" for name in names})
        return [path.get_attribute("stroke") for path in page.locator(".chart").first.locator(".legend path").all()]

    with page_of(browser, view) as page:
        visit(page, "", ".side h2:text-is('12 jobs')")
        for words, hits in [
            ("lr/1", 4),
            ("alias/lr/1/", 1),
            ("output/lr/1", 4),
            (f"{setup.path}/alias/lr/1/output", 1),
        ]:
            page.fill("#search", words)
            page.wait_for_selector(f".side h2:text-is('{hits} of 12 jobs')")
            assert page.locator(".job-list .quiet").first.inner_text() == "lr/1"
        assert [entry["title"] for entry in view.get("outputs", q="output/lr/1 -11")["entries"]] == [
            "lr/1",
            "lr/10",
            "lr/12",
        ]

        visit(page, "view=trainings", ".legend")
        for number in range(1, 5):
            page.check(f"[aria-label='Draw lr/{number}']")
        colours = wait_for_curves(range(1, 13))
        assert len(set(colours)) == 12
        page.uncheck("[aria-label='Draw lr/12']")
        page.click(".job-list a:text-is('lr/3')")
        page.wait_for_selector(".job-heading")
        page.go_back()
        assert wait_for_curves(range(1, 12)) == colours[1:]

        page.click("button:text-is('Untick all')")
        for number in (7, 2):
            page.fill("#search", f"lr/{number}")
            page.check(f"[aria-label='Draw lr/{number}']")
        page.reload()
        wait_for_curves([2, 7])
        page.click("button:text-is('Follow the search')")
        wait_for_curves([2])


def test_an_old_address_locks_no_tab_out(setup, browser):
    configure(setup, "target('a')")
    view = View(setup.start("web", "--port", "0"))
    with page_of(browser, view) as page:
        page.wait_for_selector(".box")
        old = page.context.new_page()
        old.goto(view.url.replace(view.token, "0" * 40))
        old.wait_for_selector(".box")
        page.reload()
        configure(setup, "target('b')")
        page.wait_for_selector(".box:has-text('b')")
        assert states(view.get("setup")) == {"b": "runnable"} and page.is_hidden("#connection")
