"""A real run in surroundings that can be made to fail, and what has to be true of it afterwards."""

import contextlib
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.faults import project
from tests.support.commands import lwb, marked_processes, wait_until, write_project
from tests.support.gated import AS_A_USER
from workbench.base.errors import WorkbenchError
from workbench.runs.checkpoints import checkpoint_events
from workbench.runs.locate import open_run
from workbench.runs.records import ACTIVE_STATES
from workbench.training.launch import free_ports

KEPT_CHECKPOINTS = 3


class Rig(contextlib.ExitStack):
    def __init__(self, folder, seed, small_disk=False, variant=0, **config):
        super().__init__()
        self.dice, self.folder, self.disk = random.Random(seed), folder, folder / "disk"
        self.run, self.requests, self.clock = self.disk / "run", folder / "requests", folder / "clock"
        [self.port], self.endpoint_faults = free_ports(1), []
        self.mend = contextlib.ExitStack()
        """Takes away the faults that last."""
        self.variant = variant
        """Which form a fault takes that has several."""
        self.user_files, self.checkpoints = {}, {}
        self._seen = {}
        for each in (self.disk, self.requests):
            each.mkdir()
        if small_disk:
            if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "none", self.disk]).returncode:
                pytest.skip("a disk to fill takes the right to mount one")
            self.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
        # Short, for the sockets in it.
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.clock.write_bytes(bytes(8))
        library = folder / "preload.so"
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("preload.c")], check=True)
        self.env = {"TEST_MARK": folder, "TEST_REQUESTS": self.requests, "TMPDIR": self.scratch, "OMP_NUM_THREADS": 1}
        self.env = {name: str(value) for name, value in self.env.items()}
        (flushed := self.disk / "flushed").mkdir()
        self.env |= {"TEST_FLUSHED": str(flushed), "TEST_CLOCK": str(self.clock), "LD_PRELOAD": str(library)}
        sources = {"agent": project.AGENT, "rewards": project.REWARD, "service": project.SERVICE}
        settings = project.config(sys.executable, self.port) | config
        self.config = write_project(folder / "project", settings, project.TASKS, **sources)
        self.callback(self._clear_up)

    def _clear_up(self):
        self.mend.close()
        for process in marked_processes(self.folder):
            with contextlib.suppress(psutil.Error):
                process.kill()
        for log in sorted(self.run.glob("logs/*")):
            print(log.name, log.read_text(errors="replace")[-2000:])

    def lwb(self, *arguments, **options):
        return lwb(*arguments, env=self.env, prefix=AS_A_USER, **options)

    def put_user_files(self):
        """In the places where the workbench removes things, under names like its own."""
        names = ["notes.txt", "checkpoints/checkpoint-2-keep/model", "checkpoints/checkpoint-4-merged/model"]
        for name in [*names, "workspaces/mine/kept/file", "episodes/mine.txt"]:
            (self.run / name).parent.mkdir(parents=True, exist_ok=True)
            (self.run / name).write_text(name)
            self.user_files[name] = name

    def note_checkpoints(self):
        self.checkpoints = checkpoint_events(open_run(str(self.run)))

    def check_the_files(self):
        """The user's files are there, and so is each checkpoint that was noted, unless enough later ones are."""
        assert {name: (self.run / name).read_text() for name in self.user_files} == self.user_files
        now = checkpoint_events(open_run(str(self.run)))
        # A live run can save one and prune another between the reading of its events and that of its folders.
        while (again := checkpoint_events(open_run(str(self.run)))).keys() != now.keys():
            now = again
        for step in self.checkpoints:
            assert step in now or sum(later > step for later in now) >= KEPT_CHECKPOINTS, (step, list(now))
        for event in now.values() if not self.active else ():
            folder = self.run / event.details["path"]
            assert {name: (folder / name).stat().st_size for name in event.details["files"]} == event.details["files"]

    def forget_episodes(self):
        """After a fault that has destroyed records."""
        self._seen = {}

    @property
    def status(self):
        return open_run(str(self.run)).status()

    @property
    def active(self):
        return self.status.state in ACTIVE_STATES

    def episodes(self):
        """All that can be read, also those of abandoned batches."""
        run = open_run(str(self.run))
        indexes = [(batch, run.index(batch)) for batch in run.batches()]
        readable = {}
        for batch, index in indexes:
            for row in range(len(index)):
                with contextlib.suppress(WorkbenchError):
                    readable[batch.name, index.id[row]] = run.episode(batch, index, row)
        return readable

    def check_the_record(self):
        """Whatever could once be read still can, and every reward is the true one or none."""
        now = self.episodes()
        assert {key: now.get(key) for key in self._seen} == self._seen
        for each in now.values():
            assert each.reward == project.true_reward(each.response) if each.reward is not None else each.error, each
        self._seen = now
        self.check_the_files()

    def check_the_end(self, state, diagnosis=None):
        wait_until(lambda: not self.active)
        status = self.status
        assert status.state == state, status.diagnosis
        assert re.search(diagnosis, status.diagnosis.message) if diagnosis else status.diagnosis is None, (
            status.diagnosis
        )
        try:
            wait_until(lambda: not marked_processes(self.folder), 60)
        except pytest.fail.Exception:
            pytest.fail(f"left behind: {[each.cmdline() for each in marked_processes(self.folder)]}")
        wait_until(lambda: not list(self.scratch.glob("lwb-*")), 30)
        self.check_the_record()
