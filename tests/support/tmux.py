"""A tmux server for one test, which reads no user's config."""

import shutil
import subprocess
import sys

import pytest

needs_tmux = pytest.mark.skipif(shutil.which("tmux") is None, reason="tmux is not installed")


class Tmux:
    def __init__(self, socket):
        self._socket = socket

    def __call__(self, *arguments):
        argv = ["tmux", "-S", self._socket, "-f", "/dev/null", "-u", *map(str, arguments)]
        return subprocess.run(argv, capture_output=True, text=True).stdout

    def start(self, folder, *command):
        self("new-session", "-d", "-x", 80, "-y", 24, "-c", folder, *command)

    def lwb(self, folder, *arguments):
        self.start(folder, sys.executable, "-P", "-m", "workbench", *arguments)

    def screen(self):
        return self("capture-pane", "-p")
