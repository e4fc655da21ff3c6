"""The reward that is being edited: a config, and the changes that have not been written to it."""

import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path
from ruamel.yaml.error import YAMLError

from rewards import Reward, RewardConfig
from rewards.versions import COMPOSITION_KEYS, component_versions, read_sources
from workbench.base.errors import InputError, suggest
from workbench.base.files import free_name
from workbench.base.log import logged
from workbench.config import editing
from workbench.config.keys import environment_for
from workbench.config.loading import FILE_NAME, load_project, parse_config
from workbench.config.project import Project
from workbench.config.yaml_text import MAX_CONFIG_BYTES, parse_yaml
from workbench.lab.config_file import config_file
from workbench.lab.recording import Recording
from workbench.runs.locate import is_run

_NOT_NEEDED = {"model": "model=none", "tasks": "tasks.train=none"}
_NEW_WEIGHT = 0.1
NO_SCORERS = "This run does not record its scorers. Choose a config that has them."


def is_config(path: Path) -> bool:
    """Whether the user means a config, or a project's folder, rather than a run."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if path.is_dir():
        return (path / FILE_NAME).is_file() and not is_run(path)
    return path.suffix.lower() in (".yaml", ".yml")


def _validated(reward: Mapping[str, Any]) -> RewardConfig:
    text = json.dumps({"model": "none", "tasks": {"train": "none"}, "reward": reward}, ensure_ascii=False)
    try:
        return parse_config(text, "edit").reward
    except InputError as error:
        raise InputError(re.sub(r"(?m)^edit(:\d+)?: ", "", str(error))) from None


@dataclass(frozen=True)
class RewardDraft:
    reward: RewardConfig
    saved: RewardConfig
    """The reward without the edits."""
    project: Project | None = None
    """None for a run that records scores but no scorers. Its components are then stand-ins, which never run."""
    folder: Path | None = None
    """Where the reward's code is. None when that is not on this machine."""
    path: Path | None = None
    """The config file. None for the config that the run recorded."""
    chosen: bool = False
    """The user named this config, rather than a run that points to it."""
    has_tasks: bool = True
    unknown_weights: frozenset[str] = frozenset()
    edits: Mapping[editing.Keys, Any] = field(default_factory=dict)
    source: str | None = None
    """Of a mixture, the source whose reward it is. `project` is then that source alone."""
    sources: tuple[str, ...] = ()
    """All that the config has."""
    section: editing.Keys = ("reward",)
    """Where the config has this reward."""

    @classmethod
    def of_config(cls, path: Path, chosen: bool = True, source: str | None = None) -> Self:
        """A file with only a `reward:` section will do. Of a mixture, the default is the first source."""
        path = Path(os.path.expanduser(path))  # noqa: PTH111
        path = path / FILE_NAME if path.is_dir() else path
        stated: Collection[str] = _NOT_NEEDED
        # Loading reports whatever is wrong with the file, with its line.
        with logged(OSError, UnicodeError, InputError), path.open(encoding="utf-8") as file:
            stated = editing.values(file.read(MAX_CONFIG_BYTES))
        stated = {*stated, "tasks"} if "sources" in stated else stated
        whole = load_project(path, [setting for key, setting in _NOT_NEEDED.items() if key not in stated])
        sources = whole.config.sources
        source = (source or next(iter(sources))) if sources else None
        project = whole.source(source)
        reward = project.config.reward
        draft = cls(reward, reward, project, project.folder, path.absolute(), chosen, "tasks" in stated)
        section = ("sources", source, "reward") if source and sources[source].reward else draft.section
        return replace(draft, source=source, sources=tuple(sources), section=section)

    @classmethod
    def of_run(cls, recording: Recording) -> Self:
        """The reward as the run recorded it."""
        if project := recording.project:
            return cls(project.config.reward, project.config.reward, project, recording.folder, source=recording.source)
        weights = recording.weights or dict.fromkeys(recording.catalog.components() or ["reward"])
        parts = {name: {"scorer": "exact", "weight": weight or 0, "on_error": 0} for name, weight in weights.items()}
        success = recording.catalog.run.info.success
        reward = RewardConfig.model_validate({"components": parts, "success": success if success in parts else None})
        unknown = frozenset(name for name, weight in weights.items() if weight is None)
        return cls(reward, reward, has_tasks=False, unknown_weights=unknown)

    @classmethod
    def of_project(cls, recording: Recording) -> Self:
        """The file that the run was launched from as it is today, or else the config that the run recorded."""
        path = config_file(recording)
        return cls.of_config(path, False, recording.source) if path else cls.of_run(recording)

    @property
    def base(self) -> Path:
        return self.folder or Path(os.devnull)

    @property
    def success(self) -> str | None:
        """Of stand-ins, the first is not taken to mean solved."""
        return self.reward.success_name if self.project else self.reward.success

    def other_success(self, recording: Recording) -> str | None:
        """The component that means solved, where the run's own flags may not go by it."""
        recorded = recording.reward.success_name if recording.reward else None
        return self.success if ("success",) in self.edits or self.success != recorded else None

    def weight(self, name: str) -> float | None:
        known = name not in self.unknown_weights or ("components", name, "weight") in self.edits
        return self.reward.components[name].weight if known else None

    def versions(self) -> dict[str, str]:
        return component_versions(self.reward, self.base, read_sources(self.reward, self.base))

    def files(self) -> list[Path]:
        return [*filter(None, [self.path]), *self.reward.files(self.base)]

    def require_code(self) -> None:
        absent = [name for name, part in self.reward.components.items() if part.files(self.base)]
        if absent and self.folder is None:
            raise InputError(
                f"The code of {', '.join(absent)} is in the run's project, which is elsewhere or somebody else's. "
                "Copy the project here, and choose its config: key c, or --config."
            )

    def edited(self, edits: Mapping[editing.Keys, Any]) -> Self:
        """Keys start inside the `reward:` section. An edit back to the saved value is no edit."""
        data = self.saved.model_dump(mode="json")
        kept = {}
        for keys, value in {**self.edits, **edits}.items():
            section = data
            for key in keys[:-1]:
                section = section.setdefault(key, {})
                if not isinstance(section, dict):
                    raise InputError(f"reward.{'.'.join(keys)}: {key} is a single value, and has no keys.")
            unknown = keys[-1] == "weight" and keys[1:2] and keys[1] in self.unknown_weights
            if unknown or keys[-1] not in section or section[keys[-1]] != value:
                kept[keys] = section[keys[-1]] = value
            if self.project is None and keys != ("success",) and keys[-1] not in COMPOSITION_KEYS:
                raise InputError(NO_SCORERS)
        return replace(self, reward=_validated(data), edits=kept)

    def with_setting(self, setting: str) -> Self:
        """`tidy=0.02` for a weight, `tidy.only_if=correct`, `success=correct`, or a full key as for `--set`."""
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or not key:
            raise InputError(f"{setting}: write it as KEY=VALUE, such as tidy.weight=0.02.")
        try:
            value = parse_yaml(text)
            json.dumps(value)
        except (YAMLError, TypeError, ValueError):
            value = text
        names = self.reward.components
        if key == "reward.success" or (key == "success" and not (key in names and isinstance(value, int | float))):
            return self.edited({("success",): value})
        if key == "reward.right_reply" or (key == "right_reply" and key not in names):
            # As YAML, a bare {reference} would be a mapping, and "Answer: {reference}" another.
            return self.edited({("right_reply",): value if value is None or text[0] in "'\"" else text})
        key = key.removeprefix("reward.").removeprefix("components.")
        name = max((name for name in names if f"{key}.".startswith(f"{name}.")), key=len, default=None)
        if name is None and "." not in key and isinstance(value, dict):
            name = key
        if name is None:
            wanted = key.split(".")[0]
            adding = f"To add it, write {wanted}={{scorer: python, entry: FILE:FUNCTION}}."
            raise InputError(f'{setting}: unknown component "{wanted}". {suggest(wanted, names)} {adding}')
        inside = key[len(name) + 1 :].split(".") if key != name else [] if isinstance(value, dict) else ["weight"]
        return self.edited({("components", name, *inside): value})

    def with_component(self, text: str) -> Self:
        """Adds `rewards.py:runs`, a scorer by its name, or `{scorer: regex, pattern: SELECT}`, with a small weight."""
        text = text.strip()
        try:
            given = parse_yaml(text) if text.startswith("{") else None
        except YAMLError:
            raise InputError(f"{text}: write it as {{scorer: regex, pattern: SELECT}}.") from None
        component = given or ({"scorer": "python", "entry": text} if ":" in text else {"scorer": text})
        stem = str(component.get("entry") or component.get("scorer")).rpartition(":")[2]
        name = free_name(stem, self.reward.components.__contains__, "_")
        return self.edited({("components", name): {**component, "weight": component.get("weight", _NEW_WEIGHT)}})

    def reloaded(self) -> Self:
        """The file as it is now, with those edits whose component is still there and was not changed in the file."""
        if self.path is None:
            return self
        fresh = self.of_config(self.path, self.chosen, self.source)
        old, new = self.saved.components, fresh.saved.components

        def stands(keys: editing.Keys) -> bool:
            if len(keys) < 3 or keys[1] not in old:
                return True
            return keys[1] in new and getattr(old[keys[1]], keys[2], None) == getattr(new[keys[1]], keys[2], None)

        return fresh.edited({keys: value for keys, value in self.edits.items() if stands(keys)})

    def write(self) -> Self:
        """Writes the edits, and nothing else, to the config file."""
        if self.path is None:
            raise InputError("This reward is the run's own record, which is never changed. Choose a config first.")
        fresh = self.reloaded()
        changes: dict[str | editing.Keys, Any] = {
            (*fresh.section, *keys): editing.REMOVE if value is None else value for keys, value in fresh.edits.items()
        }
        try:
            text = self.path.read_bytes().decode()
        except UnicodeError:
            raise InputError(f"{self.path}: not UTF-8 text, so it cannot be edited. Save it as UTF-8.") from None
        editing.save(self.path, editing.edited(text, changes))
        return self.of_config(self.path, self.chosen, self.source)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Reward]:
        """Starts nothing until a component is scored. Judges' verdicts are kept, so none is paid for twice."""
        if self.project is None:
            raise InputError(NO_SCORERS)
        python, env = self.project.named_python, environment_for("scorer", self.project.config)
        with tempfile.TemporaryDirectory(prefix="lwb-") as empty:
            cache = user_cache_path("lightning-workbench")
            folder = self.folder or Path(empty)
            async with Reward(self.reward, folder, python=python, cache_dir=cache, env=env) as reward:
                yield reward
