"""What only a sandbox with namespaces can offer."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)


def test_tests_have_their_own_loopback_and_locks(box):
    needs = [
        "s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())",
        "import multiprocessing; multiprocessing.Lock()",
        "os.openpty()",
    ]
    assert box.allowed(*needs) == needs


def test_the_hosts_devices_and_kernel_settings_are_mounted_read_only(box):
    code = "import os; print([bool(os.statvfs(p).f_flag & os.ST_RDONLY) for p in ('/proc/sys', '/usr', '/dev/null')])"
    # Only a job started by root owns the devices.
    expected = "[True, True, True]" if Path("/dev/null").owner() == Path("/proc/self").owner() else "[True, True,"
    assert box.python(code).output.startswith(expected)


def test_postgresql_runs_as_a_service(box):
    if not (installed := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("PostgreSQL is not installed")
    result = box.shell(
        f"PATH={installed[-1].parent}:$PATH; initdb -N -A trust $TMPDIR/db >/dev/null"
        " && pg_ctl -s -w -D $TMPDIR/db -o '-k /tmp' -l $TMPDIR/log start"
        " && psql -h localhost -Atc 'select current_user' postgres"
    )
    assert result.output == "sandbox\n"
