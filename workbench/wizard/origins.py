"""What a draft starts from: a task file, a config or a run. A recipe makes a config first."""

import itertools
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from workbench.base.errors import InputError
from workbench.base.files import free_name
from workbench.config import reference
from workbench.config.loading import FILE_NAME, parse_config, project_of
from workbench.config.schema import Config
from workbench.config.sources import MixtureSource
from workbench.runs.run import Run
from workbench.tasks.files import TaskFiles
from workbench.tasks.mapping import blank
from workbench.tasks.preview import Preview, preview
from workbench.tasks.task import Task
from workbench.training.gpus import GIB, Gpu
from workbench.wizard import draft_store, learning_rate, noticing
from workbench.wizard.columns import guessed_columns
from workbench.wizard.draft import Draft, read

# Instruction-tuned, Apache-licensed, not gated, and without thinking, by the GiB that LoRA beside vLLM needs.
MODELS = {
    "Qwen/Qwen3-4B-Instruct-2507": 20,
    "Qwen/Qwen2.5-1.5B-Instruct": 10,
    "Qwen/Qwen2.5-0.5B-Instruct": 6,
    learning_rate.SMALL_MODEL: 0,
}
_ON_A_GPU = {"steps": 100, "tasks_per_step": 8, "samples_per_task": 8, "max_staleness": 2, "save_every": 20}
_ON_A_CPU = {"steps": 12, "max_tokens": 64, "save_every": 4}
_TASK_FILE = re.compile(r"\.(jsonl|ndjson|json|csv|tsv|parquet)(\.gz)?$", re.IGNORECASE)
_GENERIC_NAME = re.compile(r"(compute_|get_|my_)?(score|reward)s?(_fn|_func|_function)?")
_HELD_OUT = {"validation": ("validation", "valid", "val", "dev"), "test": ("test",)}
ENOUGH_FOR_A_TENTH = 200
_MAX_HELD_OUT, FEWEST_TO_SPLIT, _MAX_LISTED = 200, 20, 12


def default_model(gpus: list[Gpu]) -> str:
    # A GPU that shares the host's memory reports none.
    free = max((16 * GIB if gpu.free is None else gpu.free for gpu in gpus), default=0)
    return next(model for model, needed in MODELS.items() if free >= needed * GIB)


def task_files(folder: Path) -> list[str]:
    """Those in the folder and in its data/ or tasks/, with training files first."""
    paths = (path for inner in ("", "data", "tasks") for path in itertools.islice((folder / inner).glob("[!.]*"), 2000))
    names = [str(path.relative_to(folder)) for path in paths if _TASK_FILE.search(path.name) and path.is_file()]
    names = [name for name in names if name != reference.SCHEMA_FILE]
    return sorted(names, key=lambda name: ("train" not in name.lower(), "test" in name.lower(), name))[:_MAX_LISTED]


def configs(folder: Path) -> list[Path]:
    return sorted(folder.glob("workbench*.yaml"), key=lambda path: (path.name != FILE_NAME, path.name))


def _free_path(folder: Path, taken: Collection[Path] = ()) -> Path:
    stem = free_name("workbench", lambda name: (path := folder / f"{name}.yaml").exists() or path in taken)
    return folder / f"{stem}.yaml"


def _scorer(tasks: list[Task]) -> str:
    references = [str(task.reference).strip() for task in tasks if not blank(task.reference)]
    patterns = {
        "code": r"(?s).*\bassert\b.*",
        "choice": r"\(?[A-J]\)?",
        "math": r"(?s)[-+−$€£(\[]*[\d.][\d\s.,/:%^*+()\[\]e-]*|.*(####|\\[a-zA-Z]{2,}).*",
    }
    for name, pattern in patterns.items():
        if 2 * sum(bool(re.fullmatch(pattern, r[:2000])) for r in references) > len(references):
            return name
    return "exact"


def _siblings(folder: Path, train: str) -> dict[str, str]:
    """test.csv beside train.csv."""
    found = {}
    for split, words in _HELD_OUT.items():
        names = (str(Path(train).with_name(re.sub("(?i)train", word, Path(train).name))) for word in words)
        if name := next((name for name in names if name != str(Path(train)) and (folder / name).is_file()), None):
            found[split] = name
    return found


def _component_name(component: dict[str, Any]) -> str:
    """The name of the user's function, unless that only says that it is a reward."""
    function: str = component.get("entry", "").rpartition(":")[2]
    return "correct" if not function or _GENERIC_NAME.fullmatch(function) else function


def first_draft(
    folder: Path, tasks: dict[str, Any], component: dict[str, Any], gpus: list[Gpu], agent: dict[str, Any] | None = None
) -> Draft:
    values = {
        "version": 1,
        "model": default_model(gpus),
        "tasks": tasks,
        "agent": agent or {"kind": "chat"},
        "reward": {"components": {_component_name(component): component}},
        "training": _ON_A_GPU if gpus else _ON_A_CPU,
    }
    draft = Draft(_free_path(folder), f"{reference.MODELINE}\n").changed({(key,): each for key, each in values.items()})
    return Draft(draft.path, learning_rate.with_suggestion(draft.text))


def first_tasks(folder: Path, train: str, rows: int) -> tuple[Preview, dict[str, str]]:
    """The first tasks as a new draft reads them, and the columns that were guessed for that."""
    first = preview(TaskFiles(train=train), folder, rows=rows)
    if columns := guessed_columns(first):
        first = preview(TaskFiles.model_validate({"train": train, "columns": columns}), folder, rows=rows)
    return first, columns


def first_component(folder: Path, first: Preview) -> dict[str, str]:
    if entries := noticing.rewards_in(folder):
        return {"scorer": "python", "entry": entries[0]}
    return {"scorer": _scorer(first.tasks[:200])}


def held_out_share(tasks: int) -> float:
    """A tenth of a small set would be too few tasks to show any gain."""
    return 0.1 if tasks >= ENOUGH_FOR_A_TENTH else 0.25


def from_tasks(folder: Path, train: str, gpus: list[Gpu]) -> Draft:
    """With the folder's own agent and reward or ones that suit the tasks, and a model that suits the GPUs."""
    first, columns = first_tasks(folder, train, 10 * _MAX_HELD_OUT)
    if not first.rows:
        raise InputError(first.problem or f"{train}: holds no tasks.")
    held_out: dict[str, Any] = _siblings(folder, train)
    if not held_out and len({str(row.cells) for row in first.rows}) >= FEWEST_TO_SPLIT:
        held_out = {"validation_size": _MAX_HELD_OUT if first.more else held_out_share(len(first.rows))}
    tasks = {"train": train, **held_out, **({"columns": columns} if columns else {})}
    return first_draft(folder, tasks, first_component(folder, first), gpus, noticing.agent_in(folder))


def from_nothing(folder: Path, gpus: list[Gpu]) -> Draft:
    """For tasks that are yet to come, such as those that an environment service lists."""
    return first_draft(folder, {}, {"scorer": "exact"}, gpus)


def from_file(path: Path) -> Draft:
    """The config may have faults, which the wizard then shows, as long as it is YAML."""
    if (text := read(path)) is None:
        raise InputError(f"{path}: no such file.")
    draft = Draft(path, text, text)
    try:
        _ = draft.values
    except InputError:
        parse_config(text, str(path))
        raise
    return draft


def _brief(config: Config) -> dict[str, Any]:
    values = config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    owners: list[tuple[Config | MixtureSource, dict[str, Any]]] = [(config, values)]
    owners += [(each, values["sources"][name]) for name, each in config.sources.items()]
    for owner, own in owners:
        if owner.agent:
            own["agent"] = {"kind": owner.agent.kind, **own.get("agent", {})}
        for name, component in owner.reward.components.items() if owner.reward else ():
            own["reward"]["components"][name] = {"scorer": component.scorer, **own["reward"]["components"][name]}
    if config.has_stand_in_reward:
        del values["reward"]
    if "agent" in config.unused_sections and config.agent == Config.model_fields["agent"].default:
        del values["agent"]
    return {key: values[key] for key in Config.model_fields if key in values}


def from_config(folder: Path, config: Config) -> Draft:
    """A new file beside those that the folder has. Only what differs from the defaults is written."""
    path = _free_path(folder, [draft.path for draft, _ in draft_store.kept(folder)])
    values = {"version": config.version, **_brief(config)}
    return Draft(path, f"{reference.MODELINE}\n").changed({(key,): each for key, each in values.items()})


def from_run(run: Run) -> Draft:
    project = project_of(run)
    if not project.folder.is_dir():
        raise InputError(f"{project.folder}: the run's project is not here. Clone the run on the machine that has it.")
    return from_config(project.folder.resolve(), project.config)
