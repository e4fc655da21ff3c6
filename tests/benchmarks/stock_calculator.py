"""The demo's agent and reward as a plugin of stock `swift rlhf`, on its own multi-turn scheduler."""

import re
import runpy
import time
from pathlib import Path

from swift.callbacks import TrainerCallback, callbacks_map
from swift.rewards import ORM, orms
from swift.rollout.multi_turn import MultiTurnScheduler, multi_turns

from rewards.maths.extraction import final_answer

PROJECT = Path(__file__).parents[2] / "recipes" / "calculator" / "project"
AGENT, REWARDS = runpy.run_path(str(PROJECT / "agent.py")), runpy.run_path(str(PROJECT / "rewards.py"))
CALL = re.compile(r"calc\((.*)\)")


class Calculator(MultiTurnScheduler):
    async def on_turn_end(self, request, choice, turn):
        return {"rollout_infos": {"first": choice.message.content}} if turn == 1 else {}

    def check_finished(self, request, choice, turn):
        return not CALL.search(choice.message.content)

    def step(self, request, choice, turn):
        result = AGENT["calculator"](CALL.search(choice.message.content)[1])
        request.messages.append({"role": "user", "content": result})
        return {"infer_request": request}


class Correct(ORM):
    def __call__(self, completions, answer, **_):
        return [float(final_answer(text) == right) for text, right in zip(completions, answer, strict=True)]


class Tool(ORM):
    def __call__(self, completions, rollout_infos, **_):
        episodes = [{"messages": [{"content": each["first"]}], "prompt_length": 0} for each in rollout_infos]
        return [REWARDS["used_calculator"](episode)["score"] for episode in episodes]


class Clock(TrainerCallback):
    def on_step_end(self, *_, **__):
        with Path("clock.txt").open("a") as file:
            print(time.monotonic(), file=file)

    on_train_begin = on_step_end


multi_turns["calculator"], callbacks_map["clock"] = Calculator, Clock
orms.update(correct=Correct, tool=Tool)
