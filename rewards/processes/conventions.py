"""How each framework calls a reward function. The runner loads this file, so it needs only the standard library."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

Episode = dict[str, Any]
Function = Callable[..., Any]

# What datasets for TRL and ms-swift call the reference. Each is given unless the task has a field of that name.
REFERENCE_COLUMNS = ("solution", "answer", "ground_truth", "reference")
ID_COLUMNS = ("completion_ids", "response_token_ids")


class SignatureError(Exception):
    """The function asks for something that cannot be given."""


def adapt(target: Any, style: str, options: dict[str, Any]) -> tuple[str, Callable[[Any], Any]]:
    """The target's style, and a function of one request: an episode, or a group's episodes for a batch style."""
    if style == "plain":
        return style, lambda arguments: target(*arguments)
    if inspect.isclass(target):
        target, options = construct(target, options), {}
    if style == "auto":
        style = detect(target)
    if style == "episode":
        try:
            inspect.signature(target).bind({}, **options)
        except TypeError as error:
            raise SignatureError(f"it cannot be called with one episode ({error}). Write def score(episode).") from None
        return style, lambda episode: target(episode, **options)
    styles: dict[str, Function] = {"trl": trl, "trl-text": trl_text, "swift": swift, "verl": verl}

    def call(request: Any) -> Any:
        offered = styles[style](request)
        # ms-swift passes the completions by position, so its functions may call them anything.
        positional = [offered.pop("completions")] if style == "swift" else []
        return call_with(target, positional, offered | options)

    return style, call


def from_swift(kind: type) -> bool:
    return any(parent.__module__.partition(".")[0] == "swift" for parent in kind.__mro__)


def construct(kind: type, options: dict[str, Any]) -> Any:
    if from_swift(kind) and "args" in (parameters := inspect.signature(kind).parameters):
        # ms-swift hands its training arguments to the class, which reads its settings from them.
        return kind(args=SimpleNamespace(**options), **{key: options[key] for key in options if key in parameters})
    return kind(**options)


def detect(function: Function) -> str:
    parameters = inspect.signature(function).parameters
    if from_swift(type(function)):
        return "swift"
    if "solution_str" in parameters:
        return "verl"
    if parameters.keys() & {"completions", "prompts", "completion_ids"}:
        return "trl"
    return "episode"


def call_with(function: Function, positional: list[Any], offered: dict[str, Any]) -> Any:
    parameters = list(inspect.signature(function).parameters.values())[len(positional) :]
    named = {each.name: each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
    for name, parameter in named.items():
        if name not in offered and parameter.default is parameter.empty:
            if name in ID_COLUMNS:
                raise SignatureError(f'needs "{name}", and this episode has no token ids. An endpoint gives none.')
            raise SignatureError(
                f'needs "{name}", which the task lacks. Add that column, or use one of: {", ".join(sorted(offered))}.'
            )
    if not any(each.kind == each.VAR_KEYWORD for each in parameters):
        offered = {name: value for name, value in offered.items() if name in named}
    return function(*positional, **offered)


def columns(episodes: list[Episode]) -> dict[str, Any]:
    rows = [dict.fromkeys(REFERENCE_COLUMNS, episode["reference"]) | episode["fields"] for episode in episodes]
    for row, episode in zip(rows, episodes, strict=True):
        if episode["completion_ids"] is not None:
            row.update(dict.fromkeys(ID_COLUMNS, episode["completion_ids"]))
    return {name: [row.get(name) for row in rows] for name in {name for row in rows for name in row}}


def trl(episodes: list[Episode]) -> dict[str, Any]:
    return columns(episodes) | {
        "prompts": [episode["task_messages"] for episode in episodes],
        "completions": [[{"role": "assistant", "content": episode["text"]}] for episode in episodes],
    }


def trl_text(episodes: list[Episode]) -> dict[str, Any]:
    return columns(episodes) | {
        "prompts": [episode["question"] for episode in episodes],
        "completions": [episode["text"] for episode in episodes],
    }


def swift(episodes: list[Episode]) -> dict[str, Any]:
    return columns(episodes) | {
        "completions": [episode["text"] for episode in episodes],
        "messages": [episode["messages"] for episode in episodes],
    }


def verl(episode: Episode) -> dict[str, Any]:
    fields = episode["fields"]
    return {
        "data_source": fields.get("data_source"),
        "solution_str": episode["text"],
        "ground_truth": (fields.get("reward_model") or {}).get("ground_truth", episode["reference"]),
        "extra_info": fields.get("extra_info", fields),
    }
