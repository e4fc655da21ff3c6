"""Stopping and resuming, for the screens that show a run's state."""

from collections.abc import Callable

from workbench.remote.address import Location
from workbench.runs.folder import RunFolder
from workbench.runs.locate import own_folder
from workbench.tui.exporting import ExportPage

_APPLIES = {
    "stop": ("starting", "running"),
    "stop_now": ("starting", "running", "stopping"),
    "resume": ("stopped", "failed", "lost"),
    "fix": ("stopped", "failed"),
}


class ControlPage(ExportPage):
    def can(self, action: str) -> bool:
        if action not in _APPLIES:
            return super().can(action)
        chosen = self.controlled()
        if action == "fix" and not (chosen and chosen[1].diagnosis and chosen[1].diagnosis.has_remedy):
            return False
        return chosen is not None and isinstance(chosen[0], RunFolder) and chosen[1].state in _APPLIES[action]

    def _command(self, question: str, done: str, command: Callable[[Location], object]) -> None:
        if (chosen := self.controlled()) is None:
            return
        name, files = chosen[0].info.name, chosen[0].files

        def send() -> None:
            # Kept until the link is back, it might act hours later.
            if files.link and files.link.lost:
                return self.complain(f"The link to {files.link.host} is lost, so nothing was sent.")
            lane = f"control {files.location}"
            return self.fetch(lane, lambda: command(own_folder(files.location)), lambda _: self.say(done.format(name)))

        if question:
            self.confirm(question.format(name), send)
        else:
            send()

    def action_stop(self) -> None:
        self._command("Stop {} after a checkpoint?", "{} will stop after a checkpoint.", lambda run: _stop(run, False))

    def action_stop_now(self) -> None:
        question = "Stop {} at once, and lose the steps since its last checkpoint?"
        self._command(question, "Stopping {}.", lambda run: _stop(run, True))

    def action_resume(self) -> None:
        self._command("Resume {} from its last checkpoint?", "Resuming {}.", _resume)

    def action_fix(self) -> None:
        """The screen already shows the change, so nothing is asked."""
        self._command("", "Resuming {} with that change.", lambda run: _resume(run, fix=True))

    def action_copy(self) -> None:
        if chosen := self.controlled():
            self.app.copy_to_clipboard(chosen[0].files.location.encode(errors="replace").decode())
            self.say(f"Copied {chosen[0].files.location}")


def _stop(folder: Location, now: bool) -> None:
    from workbench.control import stop

    stop(folder, now=now)


def _resume(folder: Location, fix: bool = False) -> None:
    from workbench.control import resume

    resume(folder, fix=fix)
