import time
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.backends.output import Output
from sandbox.backends.protocol import MIB, Limits
from tests.support.sandboxes import running


def test_a_job_reports_its_code_and_both_streams(box):
    result = box.start("cat; echo out >/dev/stdout; echo err >&2; exit 7").finish(60, b"in\n")
    assert (result.exit_code, result.output, result.exceeded) == (7, "in\nout\nerr\n", "")


def test_a_signal_or_a_missing_program_gives_the_shells_code(box):
    assert box.shell("kill -TERM $$").exit_code == 143
    assert box.shell(["no-such-program"]).exit_code == 127


def test_a_closed_pipe_ends_its_writer_quietly(box):
    assert box.shell("yes | head -1").output == "y\n"


@pytest.mark.parametrize(("command", "size"), [("cat", 300_000), ("true", 0)])
def test_large_input_does_not_block_whether_or_not_it_is_read(box, command, size):
    assert len(box.start(command, limits=Limits(output_bytes=MIB)).finish(60, b"x" * 300_000).output) == size


def test_time_runs_out_for_a_job_that_ignores_signals_and_closes_its_output(box, nap):
    result = box.start(f"trap '' TERM INT; exec >&- 2>&-; {nap}").finish(0.3)
    assert (result.exceeded, result.exit_code) == ("time", 137)
    assert not running(nap)


def test_waiting_ahead_of_need_uses_none_of_the_time(box):
    process, began = box.start("read word; echo $word"), time.monotonic()
    time.sleep(0.2)
    result = process.finish(60, b"go\n")
    assert result.output == "go\n"
    assert result.seconds <= time.monotonic() - began - 0.2


def test_cpu_time_counts_children_and_not_sleep(box):
    spin = "python -S -c 'import time\nwhile time.process_time() < 0.2: pass'"
    result = box.shell(f"{spin}; {spin}; sleep 0.5")
    assert 0.4 <= result.cpu_seconds < result.seconds - 0.3


def test_memory_is_limited_across_processes(box):
    hold = "python -S -c 'import time; held = b\"x\" * 40_000_000; time.sleep(60)'"
    assert box.shell(f"({hold} &); ({hold} &); ({hold} &); sleep 60", limits=Limits(100 * MIB)).exceeded == "memory"


def test_shared_and_merely_reserved_memory_is_not_held_against_a_job(box):
    code = """
        import mmap, os, time
        held, reserved = b"x" * 40_000_000, mmap.mmap(-1, 1 << 30)
        os.fork(), os.fork()
        time.sleep(0.4)
    """
    assert box.python(code, limits=Limits(100 * MIB)).exit_code == 0


def test_processes_are_limited(box, nap):
    assert box.shell(f"for i in $(seq 30); do {nap} & done; wait", limits=Limits(processes=20)).exceeded == "processes"
    assert not running(nap)


@pytest.mark.parametrize(
    "command",
    [
        "head -c 9M /dev/zero >big",
        "for i in 1 2 3; do head -c 3M /dev/zero >$i; done; sleep 60",
        'cd "$TMPDIR"; for i in 1 2 3; do head -c 3M /dev/zero >$i; done; sleep 60',
        "for i in $(seq 2500); do : >$i; done; sleep 60",
        "exec 3>a 4>b; rm a b; head -c 5M /dev/zero >&3; head -c 5M /dev/zero >&4; sleep 60",
    ],
    ids=["one file", "several files", "temporary files", "empty files", "deleted files"],
)
def test_disk_is_limited(box, command):
    assert box.shell(command, limits=Limits(disk_bytes=8 * MIB)).exceeded == "disk"


def test_files_that_were_removed_again_are_not_held_against_a_job(box):
    command = "for i in 1 2 3; do head -c 5M /dev/zero >big; sleep 0.12; rm big; sleep 0.12; done"
    assert box.shell(command, limits=Limits(disk_bytes=8 * MIB)).exceeded == ""


def test_a_100_mb_log_keeps_its_start_and_end_in_flat_memory(box):
    process, heard = box.start("echo first; head -c 100M /dev/zero; echo last"), []
    tracemalloc.start()
    try:
        result = process.finish(120, on_output=heard.append)
        assert tracemalloc.get_traced_memory()[1] < 4 * MIB
    finally:
        tracemalloc.stop()
    assert result.output.startswith("first\n") and result.output.endswith("last\n")
    assert "bytes left out" in result.output
    assert "".join(heard) == result.output


@given(st.text(max_size=30), st.integers(1, 9))
def test_output_within_the_limit_is_whole_however_it_arrives(text, step):
    data = text.encode()
    output = Output(len(data) + 1, None)
    for start in range(0, len(data), step):
        output.add(data[start : start + step])
    assert output.close() == text
