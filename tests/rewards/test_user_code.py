import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from rewards import Reward, RewardConfig, RewardError, Submission

MINE = {"scorer": "python", "entry": "rewards.py:score"}
EVALUATES = "import os, sys, time\ndef score(episode):\n    return eval(episode['response'])\n"
HANGS = """
import os, pathlib, subprocess
def score(episode):
    if episode["response"] == "hang":
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path("draft").write_text(f"{os.getpid()} {child.pid}")
        os.rename("draft", "pids")
        sum(range(10**12))  # Holds the interpreter lock.
    return 1
"""


@pytest.fixture
def write(tmp_path):
    return lambda source, name="rewards.py": (tmp_path / name).write_text(source)


def alive(folder):
    return [pid for pid in (folder / "pids").read_text().split() if psutil.pid_exists(int(pid))]


async def test_a_file_called_rewards_gets_the_episode_and_may_print(write, grade, tmp_path):
    write("BONUS = 0.25", "config.py")
    write("""
import os, sys, config, rewards
print("loading")
async def score(episode):
    os.write(1, b'{"value": 99}\\n' * 100_000)
    assert sys.stdin.read() == "" and rewards.score is score
    return {"score": episode["fields"]["n"] + config.BONUS, "explanation": " ".join(sorted(episode))}
""")
    result = await grade(MINE, fields={"n": 2})
    assert result.score == 2.25
    assert {"response", "reference", "messages", "fields", "workspace", "usage"} <= set(result.explanation.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.py", "rewards.py"]


async def test_whatever_goes_wrong_is_unscored_and_the_next_episode_is_not_affected(write, grade):
    write(EVALUATES)
    faults = {
        "None": "gave no score",
        "float('nan')": "finite number",
        "10**400": "finite number",
        "-1e31": "too large",
        "'1'": "finite number",
        "[1]": "finite number",
        "{'reward': 1}": 'no "score"',
        "1 / 0": 'rewards.py", line 3, in score',
        "sys.exit(0)": "SystemExit",
        "os._exit(3)": "exited with status 3",
        "os.kill(os.getpid(), 9)": "killed by SIGKILL",
    }
    for response, message in faults.items():
        result = await grade(MINE, response)
        assert result.score is None
        assert message in result.error
        assert (await grade(MINE, "True")).score == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "there is no file"),
        ("def score(episode:\n", "SyntaxError"),
        ("import not_installed", "No module named 'not_installed'"),
        ("def scores(episode): ...", 'Did you mean "scores"?'),
        ("score = 3", "not a function"),
        ("def score(one, other): ...", "Write def score(episode)"),
        ("def score(episode, expected): ...", "Write def score(episode)"),
    ],
)
async def test_check_names_the_file_and_the_cause(write, make_reward, source, message):
    if source:
        write(source)
    reward = await make_reward({"mine": MINE})
    with pytest.raises(RewardError, match=r"reward\.components\.mine: rewards\.py") as caught:
        await reward.check()
    assert message in str(caught.value)
    assert (await reward.score(Submission(""))).reward is None


@pytest.mark.parametrize(
    ("parameters", "columns", "given"),
    [
        ("response, reference", {}, "said right"),
        ("completion: str, gold_sql: str", {"gold_sql": "column"}, "said column"),
        ("gold, pred", {}, "right said"),
        ("sql, expected", {}, "said right"),
        ("question, answer", {}, "asked said"),
        ("answer, target", {"answer": "column"}, "said right"),
        ("completion, answer", {"answer": "column"}, "said column"),
        ("output, expected", {"output": "column"}, "said right"),
        ("output, model_sql", {"output": "column"}, "column said"),
        ("response, gold, db='default'", {"response": "column", "db": "shop"}, "said right shop"),
        ("reply: str", {}, "said"),
        ("predicted_sql", {}, "said"),
    ],
)
async def test_a_plain_function_gets_what_its_parameters_name(write, grade, parameters, columns, given):
    write(f"def score({parameters}): return {{'score': 1, 'explanation': ' '.join(locals().values())}}")
    messages = [{"role": "user", "content": "asked"}, {"role": "assistant", "content": "said"}]
    assert (await grade(MINE, "said", "right", fields=columns, messages=messages)).explanation == given


@pytest.mark.parametrize(
    "source",
    [
        "def score(response): return 'SELECT' in response",
        "async def score(completion): return completion.startswith('SELECT')",
        "def score(output): return 'reference' in output",
        "def score(output: dict): return isinstance(output, dict)",
        "def score(item): return isinstance(item, dict)",
        "def _text(e): return e['response']\ndef score(output): return _text(output) == 'SELECT 1'",
        "KEY = 'response'\nasync def score(output): return output.get(KEY) == 'SELECT 1'",
    ],
)
async def test_a_single_parameter_gets_the_text_or_the_episode_as_the_function_needs(write, grade, source):
    write(source)
    assert (await grade(MINE, "SELECT 1", "right")).score == 1


async def test_a_crash_on_the_text_is_not_turned_into_a_zero_by_passing_the_episode(write, grade):
    write("def score(response): return None.group() if 'SELECT' in response else 0")
    assert "'NoneType' object has no attribute" in (await grade(MINE, "SELECT 1", "right")).error


@pytest.mark.parametrize(
    ("parameters", "message"),
    [("response, db", 'needs "db", which the task lacks'), ("query, gold", "no parameter for the model's reply")],
)
async def test_a_parameter_that_cannot_be_filled_is_named(write, grade, parameters, message):
    write(f"def score({parameters}): return 1")
    assert message in (await grade(MINE, "said", "right", fields={"query": "asked"})).error


async def test_a_missing_interpreter_is_named(write, make_reward):
    write(EVALUATES)
    with pytest.raises(RewardError, match="cannot run /no/python"):
        await (await make_reward({"mine": MINE}, python="/no/python")).check()


async def test_a_hang_is_killed_with_its_children_and_replaced(write, grade, tmp_path):
    write(HANGS)
    settings = MINE | {"timeout": 1}
    assert "did not return within 1 s" in (await grade(settings, "hang")).error
    assert alive(tmp_path) == []
    assert (await grade(settings, "go")).score == 1


async def test_a_cancelled_call_leaves_no_process_and_no_stale_reply(write, make_reward, tmp_path, until):
    write(HANGS)
    reward = await make_reward({"mine": MINE}, workers=1)
    task = asyncio.create_task(reward.score(Submission("hang")))
    await until((tmp_path / "pids").exists)
    task.cancel()
    await asyncio.wait([task])
    assert alive(tmp_path) == []
    assert (await reward.score(Submission("go"))).reward == 1


async def test_closing_ends_a_call_in_progress_and_every_process(write, tmp_path, until):
    write(HANGS)
    before = set(psutil.Process().children(recursive=True))
    async with Reward(RewardConfig(components={"mine": MINE}), tmp_path, workers=2) as reward:
        task = asyncio.create_task(reward.score(Submission("hang")))
        await until((tmp_path / "pids").exists)
        await reward.score(Submission("go"))
    assert set(psutil.Process().children(recursive=True)) <= before
    assert (await task).reward is None
    assert "closed" in (await reward.score(Submission("go"))).error


async def test_workers_die_when_their_owner_is_killed(write, tmp_path, until):
    write(HANGS)
    program = f"""
import asyncio, pathlib
from rewards import Reward, RewardConfig, Submission
reward = Reward(RewardConfig(components={{"mine": {MINE}}}), pathlib.Path({str(tmp_path)!r}))
asyncio.run(reward.score(Submission("hang")))
"""
    owner = await asyncio.create_subprocess_exec(sys.executable, "-c", program, cwd=Path(__file__).parents[2])
    try:
        await until((tmp_path / "pids").exists)
        assert len(alive(tmp_path)) == 2
    finally:
        owner.kill()
        await owner.wait()
    await until(lambda: not alive(tmp_path))


async def test_concurrent_calls_get_their_own_answers_from_a_bounded_pool(write, make_reward):
    write("import os\ndef score(e):\n    return {'score': int(e['response']), 'explanation': os.getpid()}")
    reward = await make_reward({"mine": MINE}, workers=3)
    verdicts = await asyncio.gather(*(reward.score(Submission(str(n))) for n in range(200)))
    assert [verdict.reward for verdict in verdicts] == list(range(200))
    assert len({verdict.components["mine"].explanation for verdict in verdicts}) <= 3


async def test_an_edit_does_not_change_a_reward_that_is_already_versioned(write, make_reward):
    write("from rules import VALUE\ndef score(episode): return VALUE")
    write("VALUE = 1", "rules.py")
    running = await make_reward({"mine": MINE})
    write("VALUE = 2", "rules.py")
    assert (await running.score(Submission(""))).reward == 1
    assert (await (await make_reward({"mine": MINE})).score(Submission(""))).reward == 2


async def test_a_trl_function_gets_the_whole_group_and_its_columns(write, make_reward):
    write("""
def score(prompts, completions, answer, level, **kwargs):
    assert prompts[0] == [{"role": "user", "content": "Q"}] and len(completions) == 3
    texts = [completion[0]["content"] for completion in completions]
    return [None if text == "?" else n * (text == a) for text, a, n in zip(texts, answer, level)]
def short(completions): return [1]
def wants(completions, rubric): ...
def text(prompts, completions): return [len(p + c) for p, c in zip(prompts, completions)]
""")
    group = [Submission(text, "4", [{"role": "user", "content": "Q"}], 1, {"level": 2}) for text in ("4", "55", "?")]

    async def verdicts(name, **settings):
        return await (await make_reward({"mine": MINE | {"entry": f"rewards.py:{name}"} | settings})).score_group(group)

    assert [verdict.reward for verdict in await verdicts("score")] == [2, 0, None]
    assert [verdict.reward for verdict in await verdicts("text", style="trl-text")] == [2, 3, 2]
    assert "for 3 completions" in (await verdicts("short"))[0].error
    assert 'needs "rubric", which the task lacks' in (await verdicts("wants"))[0].error


async def test_a_verl_function_gets_its_arguments_and_options(write, grade):
    write("""
def score(data_source, solution_str, ground_truth, extra_info=None, bonus=0):
    return {"score": (solution_str == ground_truth) + bonus, "source": data_source, "index": extra_info["index"]}
""")
    fields = {"data_source": "sums", "extra_info": {"index": 7}}
    result = await grade(MINE | {"options": {"bonus": 0.5}}, "4", "4", fields=fields)
    assert (result.score, result.explanation) == (1.5, "source=sums, index=7")


@pytest.mark.long
@pytest.mark.training
async def test_the_real_rewards_of_trl_and_swift_run_unchanged(make_reward):
    import importlib.util

    if not all(map(importlib.util.find_spec, ("swift", "trl"))):
        pytest.skip("needs the train extra")
    right = [{"role": "assistant", "reasoning_content": "Halve it.", "content": r"<answer>\boxed{4}</answer>"}]
    group = [
        Submission(right[0]["content"], "$4$", right, completion_ids=[1, 2]),
        Submission(r"so so so so \boxed{5}", "$4$", completion_ids=[1, 2, 3]),
    ]
    repetition = {"repetition_n_grams": 1, "repetition_max_penalty": -1.0}
    for entry, options, expected in [
        ("trl.rewards:accuracy_reward", {}, [1, 0]),
        ("trl.rewards:think_format_reward", {}, [1, 0]),
        ("swift.rewards.orm:MathAccuracy", {}, [1, 0]),
        ("swift.rewards.orm:Format", {}, [1, 0]),
        ("swift.rewards.orm:RepetitionPenalty", repetition, [0, -0.6]),
        ("swift.rewards.orm:SoftOverlong", {"soft_max_length": 4, "soft_cache_length": 2}, [0, -0.5]),
    ]:
        reward = await make_reward({"theirs": {"scorer": "python", "entry": entry, "options": options}})
        verdicts = await reward.score_group(group)
        assert [verdict.reward for verdict in verdicts] == pytest.approx(expected), (entry, verdicts)


async def test_a_command_reads_the_episode_and_prints_its_score_last(write, grade):
    write("import json, sys\nprint('working')\nexec(json.load(sys.stdin)['response'])", "check.py")
    settings = {"scorer": "command", "command": [sys.executable, "check.py"]}
    assert (await grade(settings, "print(0.5)")).score == 0.5
    assert (await grade(settings, 'print(json.dumps({"score": 1, "explanation": "fine"}))')).explanation == "fine"
    assert "last line must be" in (await grade(settings, "pass")).error
    assert "finite" in (await grade(settings, "print('NaN')")).error
    assert "status 1: broke" in (await grade(settings, "print(1); sys.exit('broke')")).error
    assert "did not end within" in (await grade(settings | {"timeout": 0.2}, "import time; time.sleep(600)")).error


async def test_a_command_may_ignore_a_large_episode(grade):
    assert (await grade({"scorer": "command", "command": ["echo", "1"]}, "x" * 1_000_000)).score == 1


async def test_check_finds_a_missing_program(make_reward):
    with pytest.raises(RewardError, match="Install it"):
        await (await make_reward({"mine": {"scorer": "command", "command": ["./absent"]}})).check()


async def test_a_service_is_sent_the_episode_and_retried(server, grade):
    server.script = [{"status": 503}, {"text": '{"score": 0.5, "explanation": "half"}'}, {"text": "<html>"}]
    settings = {"scorer": "http", "url": server.url, "backoff": 0}
    result = await grade(settings, "hello", "4")
    assert (result.score, result.explanation) == (0.5, "half")
    assert [(body["response"], body["reference"]) for body in server.requests] == [("hello", "4")] * 2
    assert "not JSON" in (await grade(settings)).error
