"""The HTML report, in a real browser."""

import shutil

import pytest

from tests.support import recorded
from tests.support.commands import lwb
from tests.support.experiments import experiment, solving
from workbench.runs.records import ComponentScore, Status

HOSTILE = (
    '</pre></title><script>document.title = "ran"</script><img src="http://127.0.0.1:9/x" onerror="alert(1)">'
    '<a href="javascript:alert(1)">{{ 7 * 7 }}</a><style>body { display: none }</style><!--'
)


@pytest.fixture
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def hostile_run(folder):
    writer = recorded.start(folder, name=HOSTILE)
    recorded.add_evaluation(writer, "before", 0, 2)
    for step in (1, 2):
        said = [{"role": "user", "content": "Go."}, {"role": HOSTILE, "content": f"{HOSTILE}\u202e\x1b[2J"}]
        scores = {HOSTILE: ComponentScore(score=0.25, weight=2, explanation=HOSTILE)}
        odd = recorded.episode("train", step, HOSTILE, messages=said, turns=[], components=scores, reference=HOSTILE)
        recorded.add_batch(writer, [[odd]])
    recorded.add_evaluation(writer, "after", 2, 8)
    writer.status(Status(state="finished", step=2, total_steps=2))
    return folder


def test_the_page_shows_the_run_asks_for_nothing_and_keeps_model_text_as_text(browser, tmp_path):
    run, file = hostile_run(tmp_path / "run"), tmp_path / "report.html"
    lwb("episodes", run, "--where", "phase=train step=2", "--note", HOSTILE)
    lwb("label", run, "--note", "a private note")
    lwb("report", run, "--html", file, expect=(0, 1))
    assert "a private note" not in file.read_text()
    page, seen = browser.new_page(), []
    for event in ("request", "dialog", "pageerror", "console"):
        page.on(event, lambda found: seen.append(getattr(found, "url", found)))
    page.goto(file.as_uri())
    assert page.locator(".result").inner_text() == "On 8 tasks of test, correct went from 0.250 to 1.000: higher."
    assert page.locator("svg").first.bounding_box()["width"] > 300 and page.title().startswith("Report of </pre>")
    episode = page.locator("details").first
    assert not episode.locator("pre").first.is_visible()
    episode.locator("summary").click()
    assert episode.locator("pre").nth(1).inner_text() == f"{HOSTILE}\\u202e␛[2J"
    assert episode.locator("td").all_inner_texts() == [HOSTILE, "0.250", "2.000", "0.500", HOSTILE]
    assert page.get_by_text("A task that got better").count() == 4
    assert page.locator("script, img, a, body style").count() == 0 and seen == [file.as_uri()]


def test_partial_credit_is_not_passed_off_as_solving(tmp_path):
    writer, file = recorded.start(tmp_path / "run"), tmp_path / "report.html"
    for phase, step, score in (("before", 0, 0.25), ("after", 2, 0.5)):
        groups = [[recorded.episode(phase, step, f"held/{n}", 0, score, success=False)] for n in range(8)]
        recorded.add_batch(writer, groups)
    writer.status(Status(state="finished", step=2, total_steps=2))
    lwb("report", writer.folder, "--html", file, expect=(0, 1))
    assert "solved episodes (pass@1) went from 0.000 to 0.000." in file.read_text()


def test_episodes_are_chosen_with_a_filter_and_no_other_file_is_overwritten(tmp_path):
    run, file = recorded.finished_run(tmp_path / "run"), tmp_path / "report.html"
    lwb("report", run, "--html", file, "--episodes", "step=2 success=no", expect=(0, 1))
    assert file.read_text().count("step 2, task") == 4 and "got better" not in file.read_text()
    assert "not a page" in lwb("report", run, "--html", run / "config.yaml", expect=2).stderr


async def test_one_key_writes_it(opened, tmp_path):
    async with opened(recorded.finished_run(tmp_path / "run")) as user:
        await user.press("W", "enter")
        await user.is_told("Wrote ")
    assert "<h1>sums</h1>" in (tmp_path / "run.html").read_text()


def sweep(folder):
    for rate, solved in ((1e-6, 10), (3e-4, 30)):
        for seed in range(3):
            experiment(folder, rate, seed, {2: solving(8), 4: solving(solved + seed)})
    return folder


def test_a_sweeps_page_has_its_table_and_a_curve_for_each_row(browser, tmp_path):
    folder, file = sweep(tmp_path / "<img src=x>"), tmp_path / "sweep.html"
    lwb("report", folder, "--html", file)
    page = browser.new_page()
    page.goto(file.as_uri())
    assert page.locator("h1").inner_text() == "<img src=x>" and page.locator("img, script").count() == 0
    assert page.locator(".result").inner_text().startswith("Winner on validation: learning_rate=0.0003")
    assert page.locator("tr.ok td").all_inner_texts()[:3] == ["*", "0.0003", "3"]
    assert page.locator("figure:has(svg) figcaption").all_inner_texts() == [
        "learning_rate=0.0003",
        "learning_rate=1e-06",
    ]


@pytest.mark.parametrize("rows", [24, 25])
def test_a_sweeps_page_says_when_it_leaves_curves_out(tmp_path, rows):
    for n in range(rows):
        experiment(tmp_path / "lr", (n + 1) * 1e-6, 0, {2: solving(8), 4: solving(n)})
    lwb("report", tmp_path / "lr", "--html", file := tmp_path / "sweep.html")
    assert file.read_text().count("<figure>") == 24
    assert ("Only the table's first 24 rows are drawn." in file.read_text()) == (rows > 24)


async def test_one_key_writes_a_sweeps_page(opened, tmp_path):
    async with opened(sweep(tmp_path / "lr")) as user:
        await user.press("v")
        await user.sees("Winner on validation")
        await user.press("W", "enter")
        await user.is_told("Wrote ")
    assert "Winner on validation" in (tmp_path / "lr.html").read_text()


def test_a_failed_check_and_too_few_tasks_stand_beside_the_result(tmp_path):
    writer, file = recorded.start(tmp_path / "run"), tmp_path / "report.html"
    for phase, step in (("before", 0), ("train", 1), ("after", 1)):
        recorded.add_batch(writer, [[recorded.episode(phase, step, f"t/{n}", 0, step)] for n in range(4)])
    writer.status(Status(state="finished", step=1, total_steps=1))
    lwb("report", writer.folder, "--html", file, expect=1)
    result = file.read_text().split("<h2>")[1]
    assert 'The check "splits' in result and "With fewer than 5 tasks, no difference can be clear." in result
