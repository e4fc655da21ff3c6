"""Stopping, resuming and exporting, for the screens that show a run's state."""

from collections.abc import Callable

from textual.notifications import SeverityLevel

from widgets.text import printable
from workbench.errors import LinkError, WorkbenchError
from workbench.remote.address import Location
from workbench.runs.folder import RunFolder
from workbench.runs.locate import own_folder
from workbench.runs.records import Status
from workbench.runs.run import Run
from workbench.tui.page import Page
from workbench.tui.prompt import Question

_APPLIES = {
    "stop": ("starting", "running"),
    "stop_now": ("starting", "running", "stopping"),
    "resume": ("stopped", "failed", "lost"),
    "fix": ("stopped", "failed"),
}


class ControlPage(Page):
    def controlled(self) -> tuple[Run, Status] | None:
        """The run that the keys act on."""
        raise NotImplementedError

    def can(self, action: str) -> bool:
        if action == "export_model":
            run = (self.controlled() or (None,))[0]
            return isinstance(run, RunFolder) and run.info.evaluation is None
        if action not in _APPLIES:
            return True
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

    def action_export_model(self) -> None:
        if (chosen := self.controlled()) is None:
            return
        location, app = chosen[0].files.location, self.app

        def work(folder: str) -> None:
            # It takes minutes, so the outcome goes to the app: this screen may have been left by then.
            text, severity = _export(location, folder)
            app.notify(printable(text), markup=False, severity=severity, timeout=60)

        def answered(folder: str) -> None:
            self.say("Exporting. Quitting would abandon it.")
            self.fetch(f"export {folder}", lambda: work(folder), lambda _: None)

        self.prompt.ask(Question("Export the best model to", answered, f"{location}-model"))

    def action_copy(self) -> None:
        if chosen := self.controlled():
            self.app.copy_to_clipboard(chosen[0].files.location.encode(errors="replace").decode())
            self.say(f"Copied {chosen[0].files.location}")


def _export(location: str, folder: str) -> tuple[str, SeverityLevel]:
    from workbench.export.exporting import Form
    from workbench.export.request import export_run

    try:
        exported = export_run(location, folder, None, Form(), lambda _: None)
    except (WorkbenchError, LinkError) as error:
        return str(error), "error"
    said = [f"Exported {exported.checkpoint}. Serve it with: {exported.serve[0]}", *exported.warnings]
    return "\n\n".join(said), "warning" if exported.warnings else "information"


def _stop(folder: Location, now: bool) -> None:
    from workbench.control import stop

    stop(folder, now=now)


def _resume(folder: Location, fix: bool = False) -> None:
    from workbench.control import resume

    resume(folder, fix=fix)
