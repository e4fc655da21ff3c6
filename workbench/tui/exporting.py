"""Exporting a model, for the screens that show a run's state."""

from textual.notifications import SeverityLevel

from widgets.text import printable
from workbench.errors import LinkError, WorkbenchError
from workbench.runs.folder import RunFolder
from workbench.runs.records import Status
from workbench.runs.run import Run
from workbench.tui.page import Page
from workbench.tui.prompt import Question


class ExportPage(Page):
    def controlled(self) -> tuple[Run, Status] | None:
        """The run that the keys act on."""
        raise NotImplementedError

    def can(self, action: str) -> bool:
        if action == "export_model":
            run = (self.controlled() or (None,))[0]
            return isinstance(run, RunFolder) and run.info.evaluation is None
        return True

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


def _export(location: str, folder: str) -> tuple[str, SeverityLevel]:
    from workbench.export.exporting import Form
    from workbench.export.request import export_run

    try:
        exported = export_run(location, folder, None, Form(), lambda _: None)
    except (WorkbenchError, LinkError) as error:
        return str(error), "error"
    said = [f"Exported {exported.checkpoint}. Serve it with: {exported.serve[0]}", *exported.warnings]
    return "\n\n".join(said), "warning" if exported.warnings else "information"
