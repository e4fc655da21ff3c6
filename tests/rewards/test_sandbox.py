"""Each level is tried for real, against files, processes and sockets that the test makes."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import psutil
import pytest

from rewards import RewardError
from rewards.sandbox import Limits, Sandbox, confine

FOUND = {}


@pytest.fixture(params=["bubblewrap", "landlock", "landlock of Linux 5.13"])
async def sandbox(request, monkeypatch):
    level = request.param.split()[0]
    if level not in FOUND:
        try:
            FOUND[level] = await Sandbox.find(level)
        except RewardError as error:
            pytest.skip(str(error))
    if level != request.param:
        monkeypatch.setattr(confine, "landlock_abi", lambda: 1)
    return FOUND[level]


async def python(sandbox, program, timeout=30, **options):
    return await sandbox.run([sandbox.python, "-S", "-c", program], timeout=timeout, **options)


async def allowed(sandbox, *statements):
    """Those of the statements that run without an OSError."""
    program = f"""
import os, socket
for statement in {statements!r}:
    try:
        exec(statement)
        print(statement)
    except OSError:
        pass
"""
    finished = await python(sandbox, program)
    assert finished.status == 0, finished.stderr
    return finished.stdout.splitlines()


async def test_a_shell_works_in_its_workspace_and_its_home_is_deleted(sandbox, tmp_path):
    script = "cat | sort > sorted.txt && mkdir ~/notes && echo $HOME && yes | head -1 >/dev/null"
    finished = await sandbox.run(["sh", "-c", script], stdin=b"b\na\n", workspace=tmp_path, timeout=30)
    assert (finished.status, finished.stderr) == (0, "")
    assert (tmp_path / "sorted.txt").read_text() == "a\nb\n"
    assert not Path(finished.stdout.strip()).exists()


async def test_our_files_and_environment_are_out_of_reach(sandbox, tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("mine")
    before = secret.stat()
    monkeypatch.setenv("TEST_SECRET", "mine")
    calls = ["open({})", "open({}, 'w')", "os.remove({})", "os.chmod({}, 0o777)", "os.truncate({}, 0)"]
    calls += ["os.utime({}, (0, 0))", "os.open({}, os.O_RDONLY | os.O_TRUNC)", "os.link({}, 'here')"]
    control = "open('own', 'w'); assert 'TEST_SECRET' not in os.environ"
    assert await allowed(sandbox, control, *(call.format(repr(str(secret))) for call in calls)) == [control]
    assert secret.stat() == before


async def test_a_readable_folder_cannot_be_changed(sandbox, tmp_path):
    (tmp_path / "data").write_text("kept")
    script = f"cat {tmp_path}/data; echo lost > {tmp_path}/data"
    finished = await (await sandbox.start(["sh", "-c", script], readable=[tmp_path])).finish(b"", 30)
    assert finished.stdout == (tmp_path / "data").read_text() == "kept"


async def test_there_is_no_network_unless_asked_for(sandbox, tmp_path):
    path = str(tmp_path / "s")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local:
        local.bind(path)
        connect = f"socket.create_connection({tcp.getsockname()})"
        send = f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {path!r})"
        assert await allowed(sandbox, connect, send) == []
        process = await sandbox.start([sandbox.python, "-S", "-c", f"import socket; {connect}"], network=True)
        assert (await process.finish(b"", 30)).status == 0


async def test_another_process_cannot_be_signalled_or_read(sandbox):
    bystander = await asyncio.create_subprocess_exec("sleep", "600")
    try:
        assert await allowed(sandbox, f"os.kill({bystander.pid}, 0)", f"open('/proc/{bystander.pid}/environ')") == []
    finally:
        bystander.kill()
        await bystander.wait()


async def test_memory_files_and_output_are_limited(sandbox):
    program = """
try: bytearray(200 << 20)
except MemoryError: print("x" * 1_000_000, "no memory", end=" ")
try: open("big", "wb").write(bytes(2 << 20))
except OSError: print("no file")
"""
    finished = await python(sandbox, program, limits=Limits(memory_mb=100, file_mb=1, output_bytes=18))
    assert (finished.stdout, finished.truncated) == ("no memory no file\n", True)


@pytest.mark.parametrize(
    ("children", "megabytes", "message"), [(20, 0, "too many processes"), (3, 50, "too much memory")]
)
async def test_the_limits_hold_for_all_processes_together(sandbox, children, megabytes, message):
    program = (
        f"import os, time\nall(os.fork() for _ in range({children}))\nx = b'x' * ({megabytes} << 20)\ntime.sleep(60)"
    )
    finished = await python(sandbox, program, limits=Limits(memory_mb=120, processes=8))
    assert not finished.timed_out
    assert message in finished.stderr


@pytest.mark.parametrize("ending", ["exit", "wait"])
async def test_nothing_outlives_the_command(sandbox, ending):
    marker = f"600.{os.getpid()}"
    finished = await sandbox.run(["sh", "-c", f"sleep {marker} & {ending}"], timeout=0.4 if ending == "wait" else 30)
    assert finished.timed_out == (ending == "wait")
    assert not [each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or [])]


async def test_landlock_takes_over_where_bubblewrap_cannot_start_and_neither_is_a_refusal(tmp_path, monkeypatch):
    if sys.platform != "linux" or not confine.landlock_abi():
        pytest.skip("this kernel has no Landlock")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: namespaces are not allowed' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert str(await Sandbox.find()) == "Landlock and seccomp"
    monkeypatch.setattr(confine, "landlock_abi", lambda: 0)
    with pytest.raises(RewardError, match=r"namespaces are not allowed.*not offer Landlock.*sandbox: none"):
        await Sandbox.find()
    assert (await (await Sandbox.find("none")).run(["echo", "hi"], timeout=30)).stdout == "hi\n"
