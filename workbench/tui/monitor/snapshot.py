"""What the Monitor knows of a run at one moment."""

from dataclasses import dataclass

from workbench.analysis.paired import Comparison, before_and_after
from workbench.browse.catalog import Catalog
from workbench.runs.records import Batch, Status

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class Snapshot:
    status: Status
    batches: list[Batch]
    curves: dict[str, Points]
    """Each metric of the training steps."""
    evaluations: dict[str, Points]
    """Each metric on held-out tasks."""
    comparison: Comparison | None
    skipped: int
    indexing: float | None

    @property
    def metrics(self) -> list[str]:
        def rank(name: str) -> tuple[bool, ...]:
            return name != "reward", name != "success", not name.startswith("components/"), name.startswith("time/")

        return sorted(self.curves | self.evaluations, key=rank)


def read(catalog: Catalog, earlier: Snapshot | None) -> Snapshot:
    indexing, status, batches = catalog.indexing(), catalog.run.status(), catalog.batches()
    if earlier and earlier.batches == batches:
        kept = (earlier.batches, earlier.curves, earlier.evaluations, earlier.comparison)
        return Snapshot(status, *kept, catalog.skipped, indexing)
    curves: dict[str, Points] = {}
    evaluations: dict[str, Points] = {}
    for batch in batches:
        for name, value in batch.metrics.items():
            if value is not None:
                (curves if batch.phase == "train" else evaluations).setdefault(name, []).append((batch.step, value))
    return Snapshot(status, batches, curves, evaluations, before_and_after(catalog.run), catalog.skipped, indexing)
