"""The check that training changed the weights. An exit status of 0 does not show that."""

import json
import math
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.log import logged
from workbench.lab.recording import is_ours, recorded_project
from workbench.report.episodes import NOT_RECORDED
from workbench.report.evidence import Evidence, RecordCheck, evenly
from workbench.report.tensors import Tensors, tensors_in
from workbench.runs import layout
from workbench.runs.checkpoints import base_model, checkpoint_events
from workbench.runs.files import Files, LocalFiles
from workbench.runs.records import Event

WEIGHTS = "weights changed"

_TENSORS = 32


def _fail(detail: str, cause: str = "") -> RecordCheck:
    return RecordCheck(WEIGHTS, "fail", f"The last checkpoint is not a trained model. {cause}".strip(), [detail])


def _unchanged(evidence: Evidence, detail: str) -> RecordCheck:
    useful = {batch.metrics.get("useful_groups") for batch in evidence.batches if batch.phase == "train"}
    cause = "In every group all episodes got the same reward, so there was nothing to learn from."
    return _fail(detail, cause if useful == {0} else "")


def _stepped(evidence: Evidence, after: int, until: int) -> bool:
    """Whether any of these steps had a gradient."""
    batches = [batch for batch in evidence.batches if after < batch.step <= until]
    return any(batch.metrics.get("grad_norm") and batch.metrics.get("learning_rate", 1) for batch in batches)


def _base(evidence: Evidence) -> Tensors:
    """The starting model's, if it is on this machine. Nothing is downloaded."""
    from huggingface_hub import try_to_load_from_cache

    project = recorded_project(evidence.run) if is_ours(evidence.run) else None
    with logged(OSError, ValueError, RuntimeError, WorkbenchError):
        if project and Path(project.model).is_dir():
            return tensors_in(LocalFiles(Path(project.model)))
        revision = project and project.config.training.swift_args.get("model_revision")
        if project and isinstance(cached := try_to_load_from_cache(project.model, "config.json", None, revision), str):
            # A snapshot's files are links to the blobs beside it, which must lie inside the folder that is read.
            snapshot = Path(cached).parent
            return tensors_in(LocalFiles(Path(snapshot.anchor)), str(snapshot.relative_to(snapshot.anchor)))
    return {}


def _moved(old: Tensors, new: Tensors) -> tuple[int, int]:
    """How many tensors differ, of how many that were compared."""
    names = evenly([name for name in new if name in old], _TENSORS)
    return sum(old[name]() != new[name]() for name in names), len(names)


def _scale_is_zero(files: Files, path: str) -> bool:
    with logged(ValueError, AttributeError, RecursionError):
        return bool(json.loads(files.read(f"{path}/adapter_config.json")).get("lora_alpha") == 0)
    return False


def _judge(evidence: Evidence, saved: dict[int, Event]) -> RecordCheck:
    """With no checkpoint of GRPO's, it is the SFT model that is judged."""
    files, step = evidence.run.files, max(saved, default=0)
    path = str(saved[step].details["path"]) if saved else layout.SFT_MODEL
    for name, size in saved[step].details.get("files", {}).items() if saved else ():
        if name.endswith(".safetensors") and files.size(f"{path}/{name}") != size:
            return _fail(f"{path}/{name} is missing, or no longer has the {size:,} bytes that were saved")
    tensors = tensors_in(files, path)
    if not all(math.isfinite(value) for name in evenly(list(tensors), _TENSORS) for value in tensors[name]()):
        return _fail(f"{path} holds values that are not finite")
    found = []
    # LoRA starts each B at zero, and the adapter adds nothing until one has moved.
    if adapters := evenly([name for name in tensors if "lora_B" in name], _TENSORS):
        if not (moved := sum(any(tensors[name]()) for name in adapters)):
            return _unchanged(evidence, f"{path}: the adapter's B matrices are all zero, so it is the base model")
        if _scale_is_zero(files, path):
            return _fail(f"{path}: lora_alpha is 0, so the adapter adds nothing to the base model")
        found.append(f"{moved} of {len(adapters)} sampled B matrices of the adapter are no longer zero")
        moved, compared = _moved(tensors_in(files, layout.START_ADAPTER), tensors)
        if compared and not moved:
            return _unchanged(evidence, f"{path} equals the adapter that the run started from")
        found += [f"{moved} of {compared} sampled tensors differ from the parent's"] if compared else []
    elif tensors:
        start = tensors_in(files, base) if (base := base_model(files)) and path != base else {}
        moved, compared = _moved(start or _base(evidence), tensors)
        if compared and not moved:
            return _unchanged(evidence, f"{path}: all {compared} tensors that were sampled equal the starting model's")
        found += [f"{moved} of {compared} sampled tensors differ from the starting model's"] * bool(compared)
    if (first := min(saved, default=0)) < step and _stepped(evidence, first, step):
        moved, compared = _moved(tensors_in(files, str(saved[first].details["path"])), tensors)
        if compared and not moved:
            return _fail(f"{path} equals the checkpoint of step {first}, though the steps between had a gradient")
        found += [f"{moved} of {compared} sampled tensors have changed since step {first}"] if compared else []
    if found:
        which = f"the checkpoint of step {step}" if saved else "the SFT model"
        return RecordCheck(WEIGHTS, "ok", f"In {which}, {', and '.join(found)}.")
    if saved and not _stepped(evidence, 0, step):
        return _unchanged(evidence, f"no step up to {step} records a gradient")
    why = "Neither the starting model nor an earlier checkpoint is available to compare with."
    return RecordCheck(WEIGHTS, "skipped", why)


def weights_changed(evidence: Evidence) -> RecordCheck:
    if not evidence.ours or evidence.run.info.evaluation:
        return RecordCheck(WEIGHTS, "skipped", "This run only evaluates." if evidence.ours else NOT_RECORDED)
    saved = checkpoint_events(evidence.run)
    if not saved and (evidence.status.step or not evidence.run.files.names(layout.SFT_MODEL)):
        return RecordCheck(WEIGHTS, "skipped", "The run's folder holds no checkpoint.")
    try:
        return _judge(evidence, saved)
    except WorkbenchError as error:
        return _fail(str(error))
