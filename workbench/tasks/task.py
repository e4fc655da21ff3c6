"""One task."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from workbench.runs.records import Message


@dataclass(frozen=True)
class Task:
    id: str
    messages: list[Message]
    reference: Any = None
    fields: dict[str, Any] = field(default_factory=dict)

    def for_agent(self) -> dict[str, Any]:
        """All but the reference."""
        return {"id": self.id, "messages": self.messages, "fields": self.fields}


def content_id(messages: list[Message], reference: Any, fields: dict[str, Any]) -> str:
    content = json.dumps([messages, reference, fields], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:12]
