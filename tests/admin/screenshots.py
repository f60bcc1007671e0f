"""Takes the pictures in docs/images, of the demo: python -m tests.admin.screenshots"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.admin.test_browser import DESKTOP, PHONE, Office, press
from tests.support.server import Server

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def take(page, name):
    page.evaluate("document.fonts.ready")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.reload(wait_until="networkidle")
        temporary = page.get_by_text(f"{tempfile.gettempdir()}/demo-")
        temporary.evaluate_all("all => all.forEach(path => path.textContent = '…/demo')")
        page.screenshot(path=IMAGES / f"{name}-{scheme}.png", animations="disabled")


def main(folder):
    server = Server(Path(folder, "home"))
    server.output("demo")
    with server, sync_playwright() as playwright:
        office = Office(server, playwright.chromium.launch(executable_path=shutil.which("chromium")))
        page = office.page("admin", DESKTOP)
        take(page, "home")
        press(page, "An order of exactly 50.00 should ship free.")
        take(page, "run")
        page.goto("/admin/")
        press(page, "Review")
        page.set_viewport_size(DESKTOP | {"height": 1000})
        take(page, "approval")
        page = office.page("admin", PHONE)
        page.goto("/phone/")
        take(page, "phone")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="demo-") as temporary:
        main(temporary)
