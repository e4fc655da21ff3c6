"""The `json` scorer."""

import json
import re
from typing import Any, Literal

from pydantic import Field, JsonValue, field_validator

from rewards import strict_json
from rewards.errors import RewardError, shorten
from rewards.scorers.base import TextScorer
from rewards.submission import Submission
from rewards.text import UNCLOSED, sampled_text, tagged_answer, visible_text
from rewards.verdict import Score

_FENCED = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL)


class Json(TextScorer):
    """The answer is strict JSON that equals the reference or fits a schema."""

    scorer: Literal["json"] = Field(description="The answer is JSON that equals the reference or fits a schema.")
    json_schema: dict[str, JsonValue] | None = Field(
        None, description="A JSON Schema that the answer must fit. The reference is then not used."
    )
    allow_fence: bool = Field(False, description="Accept an answer that is one Markdown code block.")

    @field_validator("json_schema")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is not None:
            import jsonschema

            try:
                jsonschema.validators.validator_for(schema).check_schema(schema)
            except jsonschema.SchemaError as error:
                raise ValueError(f"this is not a JSON Schema: {error.json_path}: {error.message}") from None
        return schema

    @property
    def linear(self) -> bool:
        return self.json_schema is None

    def grade(self, submission: Submission) -> Score:
        wanted = strict_json.read_reference(submission.reference) if self.json_schema is None else None
        if (text := self._answer(submission)) is None:
            return Score(0.0, UNCLOSED)
        try:
            given = strict_json.loads(text) if self.json_schema is None else strict_json.loads(text, float)
        except ValueError as error:
            return Score(0.0, f"not valid JSON: {error}", shorten(text))
        if self.json_schema is None:
            fault, success = strict_json.difference(given, wanted), "equals the reference"
        else:
            fault, success = _misfit(given, self.json_schema), "fits the schema"
        return Score(float(fault is None), fault or success, shorten(text))

    def _answer(self, submission: Submission) -> str | None:
        whole = sampled_text(submission).strip()
        if whole.startswith(("{", "[", '"')) and whole.endswith(("}", "]", '"')) and "</think>" not in whole:
            return whole  # Any tags in it are inside its strings.
        if (text := visible_text(submission)) is None:
            return None
        text = tagged_answer(text)
        return fenced[1] if self.allow_fence and (fenced := _FENCED.fullmatch(text)) else text

    def right_answer(self, task: Submission) -> str | None:
        if task.reference is None:
            return None
        return task.reference if isinstance(task.reference, str) else json.dumps(task.reference)

    def cheats(self, task: Submission) -> dict[str, str]:
        return {"an empty object": "{}"}


def _misfit(value: Any, schema: dict[str, Any]) -> str | None:
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With an empty registry, a `$ref` is never fetched from the network.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=Registry())
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except Unresolvable as unresolvable:
        raise RewardError(f"json_schema refers to {unresolvable.ref}, which is not in it. Put it in $defs.") from None
    except RecursionError:
        return "it is nested too deeply"
    return None if error is None else shorten(f"{error.json_path}: {error.message}", 300)
