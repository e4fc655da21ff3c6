"""Weights & Biases."""

import wandb

from workbench.trackers.feed import Destination, Point


class Client:
    def __init__(self, to: Destination) -> None:
        self._run = wandb.init(
            project=to.settings.project,
            entity=to.settings.team,
            id=to.id,
            name=to.name,
            config=to.config,
            dir=to.folder,
            resume="allow",
            mode="offline" if to.settings.offline else None,
            # This process's output, command line and packages say nothing about the run.
            settings=wandb.Settings(console="off", x_disable_meta=True, x_save_requirements=False, disable_git=True),
        )
        self._defined: set[str] = set()
        self.address = None if self._run.offline else self._run.url

    def log(self, point: Point) -> None:
        # The client's own step may only rise, and a validation or a resume goes back to an earlier one.
        axis = "sft_update" if point.section == "sft" else "step"
        for name in point.metrics.keys() - self._defined:
            self._run.define_metric(name, step_metric=axis)
            self._defined.add(name)
        values: dict[str, object] = {axis: point.step, **point.metrics}
        if point.samples:
            values[f"episodes/{point.section}"] = wandb.Table(
                columns=["step", "task", "reward", "components", "transcript"],
                data=[[point.step, each.task, each.reward, each.components, each.transcript] for each in point.samples],
            )
        self._run.log(values)

    def finish(self, failed: bool) -> None:
        self._run.finish(exit_code=int(failed))
