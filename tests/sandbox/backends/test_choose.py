import pytest

from sandbox.backends import choose
from sandbox.backends.protocol import SandboxError
from tests.support.sandboxes import backend_or_skip


@pytest.fixture(autouse=True)
def nothing_probed(monkeypatch):
    monkeypatch.setattr(choose, "_working", {})
    monkeypatch.delenv("AUTOPLATFORM_SANDBOX", raising=False)


def test_landlock_stands_in_where_bubblewrap_is_refused_its_namespaces(tmp_path, monkeypatch):
    backend_or_skip("landlock")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert choose.choose_backend().name == "landlock"
    with pytest.raises(SandboxError, match="allow it user namespaces"):
        choose.choose_backend("bubblewrap")


def test_a_missing_bubblewrap_is_named_with_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match="apt install bubblewrap"):
        choose.choose_backend("bubblewrap")


def test_the_variable_decides_for_auto_and_a_wrong_name_is_refused(monkeypatch):
    monkeypatch.setenv("AUTOPLATFORM_SANDBOX", "none")
    with pytest.raises(SandboxError, match="no sandbox named 'none': choose auto, bubblewrap, landlock"):
        choose.choose_backend()


def test_other_systems_are_told_about_linux(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(SandboxError, match="WSL2"):
        choose.choose_backend()
