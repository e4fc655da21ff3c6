"""SwanLab."""

import swanlab

from workbench.trackers.feed import Destination, Point


class Client:
    def __init__(self, to: Destination) -> None:
        settings = swanlab.Settings(
            interactive=False,
            # This process's output, command line and packages say nothing about the run.
            terminal=swanlab.Settings.Terminal(proxy_type="none"),
            probe=swanlab.Settings.Probe(runtime=False, requirements=False, git=False),
        )
        self._run = swanlab.init(
            project=to.settings.project,
            workspace=to.settings.team,
            id=to.id,
            name=to.name,
            config=to.config,
            log_dir=str(to.folder),
            resume="allow",
            mode="offline" if to.settings.offline else None,
            settings=settings,
        )
        self.address = self._run.url if self._run.mode == "online" else None

    def log(self, point: Point) -> None:
        texts = [swanlab.Text(each.text) for each in point.samples]
        self._run.log(point.metrics | ({f"episodes/{point.section}": texts} if texts else {}), step=point.step)

    def finish(self, failed: bool) -> None:
        self._run.finish(*(("crashed", "The run failed.") if failed else ("success",)))
