"""The registry of scorers. A new scorer is one module and one line here."""

from rewards.scorers import (
    choice,
    code,
    command,
    cost,
    environment,
    exact,
    f1,
    format,
    group_judge,
    http,
    json,
    judge,
    length,
    math,
    python,
    regex,
    tool_call,
)
from rewards.scorers.base import Scorer

SCORERS: dict[str, type[Scorer]] = {
    "math": math.Math,
    "exact": exact.Exact,
    "f1": f1.F1,
    "choice": choice.Choice,
    "regex": regex.Regex,
    "format": format.Format,
    "json": json.Json,
    "tool_call": tool_call.ToolCall,
    "code": code.Code,
    "length": length.Length,
    "cost": cost.Cost,
    "environment": environment.Environment,
    "judge": judge.Judge,
    "group_judge": group_judge.GroupJudge,
    "python": python.Python,
    "command": command.Command,
    "http": http.Http,
}
