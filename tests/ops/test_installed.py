"""The product as a stranger gets it: built into a wheel, and installed away from the checkout."""

import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.server import Server

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def program(wheel):
    """With the declared dependencies alone, so that one that is only installed for development is missed."""
    prefix = wheel.parent / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    subprocess.run([*pip, "install", "-qq", "--no-compile", "-c", CHECKOUT / "constraints.txt", wheel], check=True)
    return str(prefix / "bin/autoplatform")


def test_the_wheel_holds_every_template_static_file_prompt_and_sample(wheel):
    wanted = {
        re.sub("^templates/", "autoplatform/templates/", str(file.relative_to(CHECKOUT)))
        for package in ("autoplatform", "runs", "approvals", "sandbox", "templates")
        for file in (CHECKOUT / package).rglob("*")
        if file.is_file() and not re.search(r"/(__pycache__|\.\w+_cache)/", str(file.relative_to(CHECKOUT)))
    }
    assert wanted - set(ZipFile(wheel).namelist()) == set()


@pytest.mark.network
def test_the_installed_product_runs_the_demo_and_serves_its_history(program, tmp_path):
    server = Server(tmp_path / "home", program=program)
    assert not Path(server.python("import runs; print(runs.__file__)")).is_relative_to(CHECKOUT / "runs")
    server.output("demo")
    with server:
        assert "succeeded" in {run["state"] for run in server.api("runs/")["results"]}
        page = server.http.get("/admin/login/").text
        assert {server.http.get(file).status_code for file in re.findall(r'"(/static/[^"]+)"', page)} == {200}
