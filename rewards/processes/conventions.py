"""How each framework calls a reward function. The runner loads this file, so it needs only the standard library."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

Episode = dict[str, Any]
Function = Callable[..., Any]

# What datasets for TRL and ms-swift call the reference. Each is given unless the task has a field of that name.
REFERENCE_COLUMNS = ("solution", "answer", "ground_truth", "reference")
ID_COLUMNS = ("completion_ids", "response_token_ids")
# How people name the parameters of a plain function, such as score(completion, gold_sql).
_RESPONSE = re.compile("response|completion|reply|output|pred|generat|candidate|hypothesis", re.IGNORECASE)
_REFERENCE = re.compile(
    "ref$|ref_|reference|gold|expected|target|label|truth|true_|ground_truth|correct_|answer$|solution$", re.IGNORECASE
)
_USED_AS_A_DICT = re.compile(
    "string indices must|'str' object has no attribute '(get|keys|values|items|pop|copy)'|.*mapping, not str"
)


class SignatureError(Exception):
    """The function asks for something that cannot be given."""


class TrainerState:
    """The part of Transformers' `TrainerState` that is known here."""

    def __init__(self, episode: Episode, options: dict[str, Any]) -> None:
        self.global_step = episode["step"]
        if "max_steps" in options:
            self.max_steps = options["max_steps"]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f'trainer_state has no "{name}" here. It has global_step, and max_steps from `options`.')


def adapt(target: Any, style: str, options: dict[str, Any]) -> tuple[str, Callable[[Any], Any]]:
    """The target's style, and a function of one request: an episode, or a group's episodes for a batch style."""
    if style == "plain":
        return style, lambda arguments: target(*arguments)
    if inspect.isclass(target):
        target, options = construct(target, options), {}
    elif style != "episode" and (made := made_by_factory(target, options)):
        target, options = made, {}
    guessed = style == "auto"
    if guessed:
        style = detect(target, options)
    if style == "episode":
        try:
            inspect.signature(target).bind({}, **options)
        except TypeError as error:
            raise SignatureError(f"it cannot be called with one episode ({error}). Write def score(episode).") from None
        if guessed and _may_take_text(target, options):
            return style, partial(call_with_text_first, target, options)
        return style, lambda episode: target(episode, **options)
    if style in ("trl", "trl-text", "swift"):
        call = call_trl_either_way if guessed and style == "trl" else call_with_columns
        return style, lambda episodes: call(target, style, episodes, options)
    callers: dict[str, Function] = {"verl": call_verl, "verl-batch": call_verl_batch}
    callers |= {"easyr1": call_easyr1, "openrlhf": call_openrlhf, "named": call_by_name}
    return style, partial(callers[style], target, options)


def made_by_factory(function: Function, options: dict[str, Any]) -> Function | None:
    """Open R1's `get_cosine_scaled_reward` and its like take settings, and return the reward function."""
    signature = inspect.signature(function)
    if detect(function, options) != "episode" or "episode" in signature.parameters:
        return None
    try:
        made = function(**options)
    except Exception:
        return None  # It wants an episode.
    if inspect.iscoroutine(made):
        made.close()
    return made if callable(made) else None


def awaited(value: Any) -> Any:
    return asyncio.get_event_loop().run_until_complete(value) if inspect.isawaitable(value) else value


def as_list(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value


def from_swift(kind: type) -> bool:
    return any(parent.__module__.partition(".")[0] == "swift" for parent in kind.__mro__)


def construct(kind: type, options: dict[str, Any]) -> Any:
    if from_swift(kind) and "args" in (parameters := inspect.signature(kind).parameters):
        # ms-swift hands its training arguments to the class, which reads its settings from them.
        return kind(args=SimpleNamespace(**options), **{key: options[key] for key in options if key in parameters})
    return kind(**options)


def _required(function: Function, options: dict[str, Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    named = (each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL))
    return [each.name for each in named if each.default is each.empty and each.name not in options]


def detect(function: Function, options: dict[str, Any] | None = None) -> str:
    parameters = inspect.signature(function).parameters
    names = _required(function, options or {})
    if from_swift(type(function)):
        return "swift"
    if "solution_str" in parameters:
        return "verl"
    if "solution_strs" in parameters:
        return "verl-batch"
    if names[:1] == ["queries"] and "labels" in names:
        return "openrlhf"
    if parameters.keys() & {"completions", "prompts", "completion_ids"}:
        return "trl"
    if names[:1] in (["reward_input"], ["reward_inputs"]) or names[1:2] in (["ground_truth"], ["ground_truths"]):
        return "easyr1"
    takes_text = len(names) == 1 and parameters[names[0]].annotation in (str, "str")
    return "named" if names_its_inputs(names, takes_text) else "episode"


def names_its_inputs(required: list[str], takes_text: bool = False) -> bool:
    """Whether the parameters without a default read like the reply, or like what it is compared with."""
    is_known = any(_RESPONSE.match(name) or _REFERENCE.match(name) for name in required)
    return is_known and required[0] != "episode" and (len(required) > 1 or takes_text)


def _strings_in(code: Any) -> set[str]:
    nested = (_strings_in(each) for each in code.co_consts if inspect.iscode(each))
    return {each for each in code.co_consts if isinstance(each, str)}.union(*nested)


def _may_take_text(function: Function, options: dict[str, Any]) -> bool:
    """Its one parameter is named like the reply, and has no type that says otherwise."""
    names = _required(function, options)
    if len(names) != 1 or not _RESPONSE.match(names[0]) or not inspect.isfunction(inspect.unwrap(function)):
        return False
    return inspect.signature(function).parameters[names[0]].annotation is inspect.Parameter.empty


def call_with_text_first(function: Function, options: dict[str, Any], episode: Episode) -> Any:
    """Text comes first because `"SELECT" in episode` would be silently false, while `text["response"]` raises."""
    if not _strings_in(inspect.unwrap(function).__code__) & episode.keys():
        try:
            return awaited(function(episode["response"], **options))
        except (TypeError, AttributeError) as error:
            if not _USED_AS_A_DICT.match(str(error)):
                raise
    return function(episode, **options)


def call_with(function: Function, positional: list[Any], offered: dict[str, Any]) -> Any:
    parameters = list(inspect.signature(function).parameters.values())[len(positional) :]
    named = {each.name: each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
    for name, parameter in named.items():
        if name not in offered and parameter.default is parameter.empty:
            if name in ID_COLUMNS:
                raise SignatureError(
                    f'needs "{name}", and this episode has no token ids. An endpoint does not return them.'
                )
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


def call_with_columns(function: Function, style: str, episodes: list[Episode], options: dict[str, Any]) -> Any:
    """What the function logs becomes each score's explanation."""
    logged: list[dict[str, Any]] = [{} for _ in episodes]

    def log_extra(column: str, values: Any) -> None:
        for row, value in zip(logged, values, strict=False):
            row[str(column)] = value

    hooks = {
        "log_extra": log_extra,
        "log_metric": lambda name, value: log_extra(name, [value] * len(episodes)),
        "trainer_state": TrainerState(episodes[0], options),
    }
    offered = {"trl": trl, "trl-text": trl_text, "swift": swift}[style](episodes)
    # ms-swift passes the completions by position, so its functions may call them anything.
    positional = [offered.pop("completions")] if style == "swift" else []
    scores = as_list(awaited(call_with(function, positional, offered | hooks | options)))
    if not isinstance(scores, list) or len(scores) != len(logged):
        return scores
    pairs = zip(scores, logged, strict=True)
    return [score if score is None or isinstance(score, dict) else row | {"score": score} for score, row in pairs]


def call_trl_either_way(function: Function, style: str, episodes: list[Episode], options: dict[str, Any]) -> Any:
    """TRL gives messages or strings, as its dataset has them, and a signature seldom says which a function wants."""
    completions = inspect.signature(function).parameters.get("completions")
    wants_text = completions and re.fullmatch(r"(typing\.)?list\[str\]", str(completions.annotation).lower())
    first, second = ("trl-text", style) if wants_text else (style, "trl-text")
    try:
        return call_with_columns(function, first, episodes, options)
    except (TypeError, AttributeError) as error:
        try:
            return call_with_columns(function, second, episodes, options)
        except Exception:
            raise error from None


def first_item(value: Any) -> Any:
    """verl takes a tuple's first item as the score."""
    if not isinstance(value := as_list(value), list) or not value:
        return value
    return {"score": value[0], "explanation": f"the first of {value}"}


def call_verl(function: Function, options: dict[str, Any], episode: Episode) -> Any:
    return first_item(awaited(call_with(function, [], verl(episode) | options)))


def call_verl_batch(function: Function, options: dict[str, Any], episodes: list[Episode]) -> Any:
    rows = [verl(episode) for episode in episodes]
    offered = {f"{name}s": [row[name] for row in rows] for name in rows[0]}
    scores = as_list(awaited(call_with(function, [], offered | options)))
    return [first_item(score) for score in scores] if isinstance(scores, list) else scores


def call_easyr1(function: Function, options: dict[str, Any], episode: Episode) -> Any:
    """A batch function gets a batch of one. Older ones take the response and the reference as two arguments."""
    first, second, *_ = *inspect.signature(function).parameters, ""
    length = episode["usage"].get("completion_tokens")
    given = {"response": episode["text"], "response_length": length, "ground_truth": episode["reference"]}
    in_two = second.startswith("ground_truth")
    arguments = [given["response"], given["ground_truth"]] if in_two else [given]
    is_batch = (second if in_two else first).endswith("s")
    result = awaited(function(*([each] if is_batch else each for each in arguments), **options))
    result = result[0] if is_batch and isinstance(result, list) and len(result) == 1 else result
    if isinstance(result, dict) and "overall" in result:
        return {name: value for name, value in result.items() if name != "overall"} | {"score": result["overall"]}
    return result


def _name_of_the_reply(required: list[str], offered: dict[str, Any]) -> str | None:
    """A column may be called `output` or `answer` too, and must never be scored in place of the model's reply."""
    likely = [name for name in required if _RESPONSE.match(name)]
    unknown = [name for name in required if name not in offered and not _REFERENCE.match(name)]
    ranked = [name for name in likely if name == "response" or name not in offered] + unknown + likely
    return next(iter(ranked or [name for name in required if name in ("answer", "solution")]), None)


def call_by_name(function: Function, options: dict[str, Any], episode: Episode) -> Any:
    """Each parameter gets the task's column or the episode's key of that name, or else the reply or the reference."""
    offered = {key: value for key, value in episode.items() if key not in ("text", "task_messages")}
    offered |= {"prompt": episode["question"]} | episode["fields"] | {"response": episode["response"]}
    required = _required(function, options)
    reply = _name_of_the_reply(required, offered)
    if reply is None and not {"messages", "workspace"} & set(required):
        raise SignatureError('has no parameter for the model\'s reply. Call one "response".')
    offered = {name: episode["reference"] for name in required if _REFERENCE.match(name)} | offered
    return awaited(call_with(function, [], offered | ({reply: episode["response"]} if reply else {}) | options))


def call_openrlhf(function: Function, options: dict[str, Any], episode: Episode) -> Any:
    result = awaited(function([episode["text"]], [episode["prompt"]], [episode["reference"]], **options))
    rewards = as_list(result.get("rewards") if isinstance(result, dict) else result)
    return rewards[0] if isinstance(rewards, list) and len(rewards) == 1 else rewards
