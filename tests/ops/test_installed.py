"""The product as a stranger gets it: built into a wheel, and installed away from the checkout."""

import re
import subprocess
import sys
import sysconfig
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
    """Its dependencies are borrowed from this environment, whose link to the checkout is not followed."""
    prefix = wheel.parent / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    install = ["pip", "install", "--quiet", "--offline", "--no-deps", "--python", prefix / "bin/python", wheel]
    subprocess.run([sys.executable, "-m", "uv", *install], check=True)
    for tool in ("ruff", "uv"):
        (prefix / "bin" / tool).symlink_to(Path(sys.executable).with_name(tool))
    (next(prefix.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return str(prefix / "bin/autoplatform")


def test_the_wheel_holds_every_template_static_file_prompt_and_sample(wheel):
    wanted = {
        re.sub("^templates/", "autoplatform/templates/", str(file.relative_to(CHECKOUT)))
        for package in ("autoplatform", "runs", "approvals", "sandbox", "templates")
        for file in (CHECKOUT / package).rglob("*")
        if file.is_file() and not re.search(r"/(__pycache__|\.\w+_cache)/", str(file.relative_to(CHECKOUT)))
    }
    assert wanted - set(ZipFile(wheel).namelist()) == set()


def test_the_installed_product_runs_the_demo_and_serves_its_history(program, tmp_path):
    server = Server(tmp_path / "home", program=program)
    assert not Path(server.python("import runs; print(runs.__file__)")).is_relative_to(CHECKOUT / "runs")
    server.output("demo")
    with server:
        assert "succeeded" in {run["state"] for run in server.api("runs/")["results"]}
        page = server.http.get("/admin/login/").text
        assert {server.http.get(file).status_code for file in re.findall(r'"(/static/[^"]+)"', page)} == {200}
