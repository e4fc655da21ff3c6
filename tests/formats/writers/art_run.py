"""Has ART 0.5.23 log two steps and a validation under `./.art`, with scripted replies."""

import asyncio

import art
from art.trajectories import ChatCompletionsExchange, TrajectoryExchanges
from openai.types.chat import ChatCompletion
from openai.types.chat.chat_completion import Choice

CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'}}
EXAMPLE = [{"role": "user", "content": "What is 0 + 2?"}, {"role": "assistant", "content": "2"}]


def choice(finish, **message):
    return Choice(index=0, finish_reason=finish, message={"role": "assistant", **message})


def conversation(a):
    question = {"role": "user", "content": f"What is {a} + 2?"}
    return [*EXAMPLE, question], {"role": "tool", "tool_call_id": "c1", "content": str(a + 2)}


def listed(a, reward):
    prompt, result = conversation(a)
    return art.Trajectory(
        messages_and_choices=[*prompt, choice("tool_calls", tool_calls=[CALL]), result, choice("stop", content="3")],
        reward=reward,
        metrics={"ruler_score": reward, "correct": a == 1},
        metadata={"scenario_id": f"sum-{a}"},
        logs=["RULER explanation: It used the tool."],
    )


def exchanged(a, reward):
    prompt, result = conversation(a)

    def exchange(second, messages, reply):
        usage = {"prompt_tokens": 20, "completion_tokens": 4, "total_tokens": 24}
        return ChatCompletionsExchange(
            start_time=f"2026-01-01T00:00:0{second}Z",
            end_time=f"2026-01-01T00:00:0{second + 1}Z",
            request={"model": "sums", "messages": messages},
            response=ChatCompletion(
                id="r", created=0, model="sums", object="chat.completion", choices=[reply], usage=usage
            ),
        )

    calls = [
        exchange(0, prompt, choice("tool_calls", tool_calls=[CALL])),
        exchange(3, [*prompt, {"role": "assistant", "tool_calls": [CALL]}, result], choice("length", content="It is")),
    ]
    return art.Trajectory(exchanges=TrajectoryExchanges(chat_completions=calls), reward=reward)


async def main():
    model = art.Model(name="sums", project="demo", base_path=".art", report_metrics=[])
    for step, make in ((1, listed), (2, exchanged)):
        groups = [art.TrajectoryGroup([make(a, reward) for reward in (0.0, 0.5 * step)]) for a in (1, 2)]
        await model.log([*groups, art.TrajectoryGroup([], exceptions=[TimeoutError("no reply")])], "train", step=step)
        await model.log(split="train", metrics={"loss/train": 0.25, "loss/grad_norm": 1.5}, step=step)
    await model.log([art.TrajectoryGroup([listed(1, 1.0)])], "val", step=2)


asyncio.run(main())
