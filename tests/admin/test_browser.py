"""People at their work, in Chromium, against a real `serve`."""

import json
import re
import shutil
from threading import Event

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.model import ScriptedModel
from tests.support.python import PYTHON
from tests.support.repos import CALC, FIX, FIXED, GOAL, MISS, TEST_COMMAND, Repo, whole
from tests.support.server import Server

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
both_widths = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
PASSWORD = "a long enough password"
expect.set_options(timeout=60_000)


class Office:
    """A server and a browser. Each role signs in once, through its one-time link."""

    def __init__(self, server, browser):
        self.server, self.browser, self.sessions, self.errors = server, browser, {}, []

    def page(self, role, screen):
        scheme = "dark" if screen == PHONE else "light"
        options = {"viewport": screen, "color_scheme": scheme, "storage_state": self.sessions.get(role)}
        page = self.browser.new_context(base_url=self.server.url, **options).new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("dialog", lambda dialog: self.errors.append(f"A script ran: {dialog.message}"))
        if role not in self.sessions:
            page.goto(re.search(r"/welcome/\S+", self.server.output("adduser", f"the-{role}", "--role", role))[0])
            for box in page.locator("[type=password]").all():
                box.fill(PASSWORD)
            press(page, "Sign in")
            self.sessions[role] = page.context.storage_state()
        page.goto("/admin/")
        return page


def press(page, name):
    """Follows a link or a button, and checks that the page it leads to fits the screen."""
    named = {"name": name, "exact": isinstance(name, str)}
    with page.expect_navigation():
        page.get_by_role("button", **named).or_(page.get_by_role("link", **named)).first.click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def open_menu(page, name):
    if page.viewport_size == PHONE:
        page.get_by_role("button", name="Menu").click()
    press(page, re.compile(f"{name}$"))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("browser") / "home") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield Office(server, browser)
        browser.close()


@pytest.fixture
def office(shared):
    yield shared
    for context in shared.browser.contexts:
        context.close()
    errors, shared.errors = shared.errors, []
    assert errors == []


@pytest.fixture
def model():
    models = []
    yield lambda *replies: models.append(ScriptedModel(*replies)) or models[-1]
    for each in models:
        each.close()


@both_widths
def test_a_goal_goes_from_submitter_to_approver_to_auditor(office, screen, model, repo):
    go_on, goal = Event(), f"<b>Bold</b> {screen['width']}: {GOAL}"
    builder = model(MISS, lambda prompt: go_on.wait(120) and FIX, whole("calc.py", '"""Sums."""\n\n\n' + FIXED))
    project = office.server.project(repo, builder, merge="approval")

    submitter = office.page("submitter", screen)
    press(submitter, "Start a run")
    submitter.get_by_label("Project").select_option(project)
    submitter.get_by_label("Goal", exact=True).fill(goal)
    press(submitter, "Dry run")
    expect(submitter.get_by_text("test_calc.py::test_cents")).to_be_visible()
    press(submitter, "Start a run")
    expect(submitter.locator("#attempts")).to_contain_text("Tests failed")
    expect(submitter.locator("#at-work")).not_to_be_empty()
    go_on.set()
    expect(submitter.locator("#attempts")).to_contain_text("Accepted")
    expect(submitter.locator("#heading")).to_contain_text("Waiting")

    approver = office.page("approver", screen)
    press(approver, "Review")
    expect(approver.locator("h1")).to_contain_text("<b>Bold</b>")
    expect(approver.locator(".diff .add")).to_contain_text("return sum(prices)")
    expect(approver.get_by_text("Failed before, pass now: 2")).to_be_visible()
    approver.get_by_label("Comment").fill("Give the module a docstring.")
    press(approver, "Request changes")
    expect(approver.locator("#status")).to_contain_text("Review")
    assert "Give the module a docstring." in builder.prompts[-1]
    approver.goto("/admin/")
    press(approver, "Review")
    press(approver, "Approve")
    submitter.bring_to_front()
    expect(submitter.locator("#heading")).to_contain_text("Succeeded")
    assert repo.read("calc.py").startswith('"""Sums."""')

    auditor = office.page("auditor", screen)
    open_menu(auditor, "Runs")
    auditor.get_by_label("Commit").fill(repo.tip()[:9])
    press(auditor, "Filter")
    press(auditor, re.compile("Bold"))
    expect(auditor.locator("#oversight")).to_contain_text("the-approver")
    run_page = auditor.url
    with auditor.expect_download() as evidence:
        auditor.get_by_role("link", name="Evidence").click()
    assert json.loads(evidence.value.path().read_text())["envelope"]
    press(auditor, "Attempt 1")
    press(auditor, "With its prompt")
    expect(auditor.get_by_text(goal)).to_be_visible()
    auditor.goto(run_page)
    press(auditor, "Report")
    expect(auditor.locator("main")).to_contain_text(repo.tip())
    auditor.goto(run_page)
    press(auditor, "On the ledger")
    auditor.get_by_label("Kind").fill("approval.decided")
    press(auditor, "Filter")
    expect(auditor.locator("tbody tr")).to_have_count(2)
    press(auditor, "Verify")
    expect(auditor.get_by_role("status")).to_contain_text("The ledger is intact")


def test_the_phone_page_is_installable_and_takes_a_goal_through_its_approval(office, model, repo):
    project = office.server.project(repo, model(FIX), merge="approval", self_approval=True)
    page = office.page("admin", PHONE)
    page.goto("/phone/")
    problems = page.context.new_cdp_session(page).send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {problem["errorId"] for problem in problems} <= {"in-incognito"}
    page.locator("[name=project]").select_option(project, force=True)
    page.get_by_label("Goal").fill(GOAL)
    press(page, "Send")
    page.get_by_label("Goal").fill("Half a thought")
    expect(page.locator(".request")).to_contain_text(project)
    expect(page.get_by_label("Goal")).to_have_value("Half a thought")
    press(page, "Review")
    sheet = page.get_by_role("dialog")
    expect(sheet).to_contain_text("return sum(prices)")
    expect(sheet.get_by_role("button", name="Approve")).to_be_in_viewport()
    press(page, "Approve")
    expect(page.locator("#messages > :last-child")).to_contain_text("Succeeded")
    assert repo.read("calc.py") == FIXED


def test_an_admin_adds_a_project_and_sees_a_change_of_policy_as_a_diff(office, repo):
    page = office.page("admin", DESKTOP)
    open_menu(page, "Projects")
    press(page, "Add a project")
    for label, value in {"Name": "shop", "Repository": str(repo.path), "Test command": TEST_COMMAND}.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Python", exact=True).fill(PYTHON)
    press(page, "Add a project")
    press(page, "Edit policy")
    expect(page.get_by_label("Bump")).to_be_hidden()
    page.get_by_label("Tag", exact=True).select_option("on")
    page.get_by_label("Bump").select_option("minor")
    press(page, "Preview changes")
    expect(page.locator(".diff .add")).to_have_text(["prefix: v", "bump: minor"])
    press(page, "Save")
    expect(page.locator("main")).to_contain_text("Adopted")
    expect(page.locator(".diff")).to_have_count(1)


def test_a_diff_of_5000_lines_is_whole_but_only_what_is_on_screen_is_laid_out(office, model, tmp_path):
    table = "".join(f'ROW_{number} = "<script>alert({number})</script>"\n' for number in range(4999))
    reply = FIX + whole("table.py", f"{table}# The end \u202e\n")
    project = office.server.project(Repo(tmp_path / "calc", CALC), model(reply), merge="approval", min_score=0)
    run = office.server.settle(office.server.submit(project))
    page = office.page("approver", DESKTOP)
    (request,) = office.server.api(f"approvals/?run={run['id']}")["results"]
    page.goto(f"/admin/approvals/approvalrequest/{request['id']}/change/")
    lines = page.locator("#file-2 .add")
    assert lines.count() == 5000
    laid_out = "all => all.filter(line => line.checkVisibility({contentVisibilityAuto: true})).length"
    assert lines.evaluate_all(laid_out) < 500
    lines.last.scroll_into_view_if_needed()
    expect(lines.last.locator(".unseen")).to_have_text("U+202E")
    expect(page.get_by_role("button", name="Reject")).to_be_in_viewport()
    press(page, "Reject")
