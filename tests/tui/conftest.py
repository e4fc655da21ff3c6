import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from workbench.tui.app import Workbench, find
from workbench.tui.page import Page


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def rows(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(row.text for row in self.rows)

    def style_of(self, text):
        return next(part.style for row in self.rows for part in row if text in part.text)

    async def until(self, condition, what=""):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{self.screen}"
            await asyncio.sleep(0.01)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts), texts)

    async def settle(self):
        await self.until(lambda: not isinstance(self.app.screen, Page) or not self.app.screen.lanes.busy())

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def answer(self, key, text):
        """Opens a prompt, replaces what is in it and accepts."""
        await self.press(key)
        self.app.focused.value = text
        await self.press("enter")

    async def is_told(self, text):
        await self.until(lambda: any(text in each.message for each in self.app._notifications), text)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """`async with opened(folder) as user`, for a user with no runs or bookmarks of their own."""
    monkeypatch.chdir(tmp_path)
    for kind in ("STATE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind))
    # The pilot otherwise waits for an idle process after each key; these tests wait for what they expect instead.
    monkeypatch.setattr("textual.app.wait_for_idle", lambda *_: asyncio.sleep(0))

    @asynccontextmanager
    async def open_app(target=None, size=(80, 24)):
        app = Workbench(target if target is None or hasattr(target, "batches") else find(str(target)))
        async with app.run_test(size=size) as pilot:
            user = User(pilot)
            await user.settle()
            yield user

    return open_app


@pytest.fixture
def inspecting(opened):
    """The same, one Enter further: in the Inspector, on the run's last step."""

    @asynccontextmanager
    async def open_inspector(target, size=(80, 24)):
        async with opened(target, size) as user:
            await user.sees("Enter inspect")
            await user.press("enter")
            await user.sees("episode 1 of")
            yield user

    return open_inspector
