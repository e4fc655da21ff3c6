"""The `format` scorer."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rewards.scorers.base import Pattern, TextScorer
from rewards.submission import Submission
from rewards.text import sampled_text, without_tool_output
from rewards.verdict import Score

DEFAULT_TAGS = ["think", "answer"]


class Format(TextScorer):
    """The response is exactly the given blocks in order, or matches a pattern from end to end."""

    scorer: Literal["format"] = Field(description="The response has the form that was asked for.")
    tags: list[Annotated[str, Field(pattern=r"^[\w:.-]+$")]] = Field(
        DEFAULT_TAGS, min_length=1, description="The blocks that make up the response, in order, by tag name."
    )
    pattern: Pattern | None = Field(
        None, description="Instead of tags: a regular expression for the whole response. A dot matches line breaks."
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.pattern is not None and self.tags != DEFAULT_TAGS:
            raise ValueError("give either tags or pattern, not both")
        return self

    @property
    def linear(self) -> bool:
        return self.pattern is None

    def grade(self, submission: Submission) -> Score:
        # Reasoning that a server split off is part of the form only where the form asks for it.
        wants_reasoning = "think" in self.tags if self.pattern is None else "think>" in self.pattern
        opening = "think" if wants_reasoning else self.tags[0] if self.pattern is None else None
        opened = opening is not None and (wants_reasoning or submission.prompt.rstrip().endswith(f"<{opening}>"))
        text = sampled_text(submission, opening) if opening and opened else submission.response
        text = without_tool_output(text).strip()
        if self.pattern is not None:
            if any(re.fullmatch(self.pattern, each, re.DOTALL) for each in {text, submission.response.strip()}):
                return Score(1.0, "matches the pattern")
            return Score(0.0, f"does not match {self.pattern}")
        if fault := self._fault(text):
            return Score(0.0, fault)
        return Score(1.0, " then ".join(f"<{tag}>" for tag in self.tags))

    def _fault(self, text: str) -> str | None:
        pieces = re.split(f"(</?(?:{'|'.join(map(re.escape, self.tags))})>)", text)
        found, wanted = pieces[1::2], [mark for tag in self.tags for mark in (f"<{tag}>", f"</{tag}>")]
        for mark in wanted:
            if mark not in found:
                return f"{mark} is missing"
            if found.count(mark) != wanted.count(mark):
                return f"{found.count(mark)} of {mark}, instead of {wanted.count(mark)}"
        if found != wanted:
            return f"the tags are out of order: {' '.join(found)}"
        if any(outside.strip() for outside in pieces[::4]):
            return "there is text outside the blocks"
        return None

    def present(self, answer: str) -> str:
        if self.pattern is not None:
            return answer
        *before, last = self.tags
        blocks = [f"<{tag}>Let me work this out.</{tag}>" for tag in before]
        return "\n".join([*blocks, f"<{last}>{answer}</{last}>"])
