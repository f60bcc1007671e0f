import os
import re
import select
import shutil
import signal
import socket
from contextlib import ExitStack

import pytest
from django.conf import settings
from prometheus_client.parser import text_string_to_metric_families

from tests.ops.sentences import refusal
from tests.support.model import ScriptedModel
from tests.support.processes import children, is_alive, until
from tests.support.repos import FIX
from tests.support.server import Server

PUBLIC = {"AUTOPLATFORM_PUBLIC_URL": "https://Platform.example.test/"}


@pytest.fixture(scope="module")
def server(prepared, tmp_path_factory):
    with Server(shutil.copytree(prepared, tmp_path_factory.mktemp("serve") / "home")) as running:
        yield running


def test_the_first_start_shows_a_way_in(server):
    link = re.search(rf"^  ({server.url}/\S+)$", server.log_path.read_text(), re.MULTILINE)
    assert server.http.get(link[1]).status_code in (200, 302)


def test_the_admin_and_its_static_files_are_served(server):
    page = server.http.get("/", follow_redirects=True)
    files = re.findall(r'"(/static/[^"]+)"', page.text)
    assert page.url.path == "/admin/login/" and files
    assert {server.http.get(file).status_code for file in files} == {200}


def test_only_loopback_names_are_answered(server):
    assert server.http.get("/admin/login/", headers={"Host": "rebound.example.test"}).status_code == 400
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", server.port))


def test_a_busy_port_is_one_sentence(server):
    assert "--port" in refusal(server.command("serve", "--port", server.port))


@pytest.mark.parametrize("arguments", [("--port", "70000"), ("--workers", "0")])
def test_a_bad_option_is_named(server, arguments):
    assert arguments[0] in refusal(server.command("serve", *arguments))


def test_doctor_finds_the_workers(server):
    assert "ok     workers" in server.output("doctor")


def test_work_goes_on_after_each_part_is_killed_while_idle(server, repo):
    """With django-q's own cluster, killing the worker that reads the queue stalls the others for good."""
    before = server.parts()
    killed = [*before.values(), *children(before["web"])]
    for pid in before.values():
        os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(is_alive, killed)) and server.is_ready())
    model = ScriptedModel(FIX)
    assert server.settle(server.submit(server.project(repo, model)))["commit"] == repo.tip() != repo.start
    model.close()


def test_clients_that_wait_for_news_do_not_starve_the_others(server, repo):
    model = ScriptedModel(FIX)
    run = server.settle(server.submit(server.project(repo, model, merge="approval")))
    model.close()
    request = (
        f"GET /api/v1/runs/{run['id']}/events/?cursor=1000000&wait=50 HTTP/1.0\r\n"
        f"Authorization: Bearer {server.token('admin')}\r\n\r\n"
    )
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(80)]
        for client in clients:
            client.sendall(request.encode())
        until(lambda: len(select.select(clients, [], [], 0)[0]) == len(clients) - settings.MAX_WAITING_REQUESTS, 40)
        assert server.api(f"runs/{run['id']}/")["state"] == "waiting"
        assert len(select.select(clients, [], [], 0)[0]) < len(clients)
    server.api(f"runs/{run['id']}/cancel/", {})


def test_metrics_need_an_auditors_token(server):
    def scrape(token):
        return server.http.get("/metrics", headers={"Authorization": f"Bearer {token}"})

    assert (scrape("made-up").status_code, scrape(server.token("submitter")).status_code) == (401, 403)
    families = {each.name: each for each in text_string_to_metric_families(scrape(server.token("auditor")).text)}
    runs = server.api("runs/")["results"]
    assert sum(sample.value for sample in families["autoplatform_runs"].samples) == len(runs)
    assert families["autoplatform_tokens"].samples[0].value == sum(run["tokens"] for run in runs)


def test_it_answers_under_the_given_host_and_stops_cleanly(home):
    server = Server(home.path, arguments=["--host", "127.0.0.2"])
    server.http.base_url = f"http://127.0.0.2:{server.port}"
    with server:
        assert server.http.get("/admin/login/").status_code == 200
        everything = server.pids()
        assert server.stop() == 0
        until(lambda: not any(map(is_alive, everything)))
        assert {record["level"] for record in server.logged()} == {"info"}


def test_behind_tls_it_insists_on_tls_except_for_probes(home):
    with Server(home.path, workers=1, **PUBLIC) as server:
        plain = server.http.get("/admin/login/", headers={"Host": "platform.example.test"})
        assert plain.headers["Location"] == "https://platform.example.test/admin/login/"
        page = server.http.get("/admin/login/", headers={"Host": "platform.example.test", "X-Forwarded-Proto": "https"})
        assert "Secure" in page.headers["Set-Cookie"] and "max-age" in page.headers["Strict-Transport-Security"]
        assert server.http.get("/healthz", headers={"Host": "prober.example.test"}).status_code == 200


def test_behind_tls_djangos_deployment_checks_are_clean(home):
    assert "no issues" in home.output("check", "--deploy", "--fail-level", "WARNING", **PUBLIC)
