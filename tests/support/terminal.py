"""A program on a pseudo-terminal, timed by what it draws."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from statistics import quantiles


class Terminal:
    def __init__(self, *argv, columns=120, rows=40):
        self._screen, program = pty.openpty()
        fcntl.ioctl(program, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": str(columns), "LINES": str(rows)}
        self.output = b""
        self._since = time.perf_counter()
        self.process = subprocess.Popen(
            argv, stdin=program, stdout=program, stderr=program, env=environment, start_new_session=True
        )
        os.close(program)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self._screen is not None:
            os.close(self._screen)
        self._screen = None

    def _read(self, seconds):
        ready = select.select([self._screen], [], [], seconds)[0]
        if ready:
            self.output += os.read(self._screen, 1 << 16)
        return bool(ready)

    def until(self, text, timeout=60):
        """Seconds from the start, or from the last key, until the text is drawn."""
        while text.encode() not in self.output:
            assert time.perf_counter() - self._since < timeout, f"{text!r} was never drawn: {self.output[-2000:]}"
            self._read(1)
        return time.perf_counter() - self._since

    def rest(self, seconds):
        """Lets it draw, and presses nothing."""
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def press(self, keys):
        while self._read(0.04):
            pass
        self.output, self._since = b"", time.perf_counter()
        os.write(self._screen, keys.encode())
        return self

    def answer(self, sequence):
        """As the terminal does when it is asked what it can do."""
        os.write(self._screen, sequence.encode())


RIGHT, ENTER, PAGE_DOWN = "\x1b[C", "\r", "\x1b[6~"


def p95(seconds):
    return quantiles(seconds, n=20)[-1]
