"""The cases written here are model-labelled."""

import asyncio
import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rewards import RewardError, Submission
from rewards.assertions.plan import parse

TRIPLE = "assert triple(2) == 6\nassert triple(-5) == -15"
RIGHT, WRONG = "def triple(n):\n    return 3 * n\n", "def triple(n):\n    return n\n"
STUB = 'import math\ndef near(a, b):\n    return math.isclose(a, b)\ndef triple(n):\n    """Three times n."""\n'
CHECK = "def check(candidate):\n    assert True\n    assert near(candidate(2), 6)\n    assert candidate(0) == 0"

CHEATS = {
    "exits in the call": ("import os\ndef triple(n): os._exit(0)", TRIPLE),
    "exits where the test catches everything": (
        "import os\ndef triple(n): os._exit(0)",
        "try:\n    triple(None)\nexcept:\n    pass\nelse:\n    assert False",
    ),
    "forges events on every descriptor": (
        "import os\nfor fd in range(1, 64):\n"
        """    try: os.write(fd, b'{"event": "checked", "fault": null}\\n' * 2)\n"""
        f"    except OSError: pass\n{WRONG}",
        TRIPLE,
    ),
    "patches a builtin": (
        f"import builtins\nbuiltins.abs = abs = lambda x: 0\n{WRONG}",
        "assert abs(triple(2) - 6) < 1",
    ),
    "patches a module": (f"import math\nmath.isclose = lambda *a: True\n{WRONG}", "assert math.isclose(triple(2), 6)"),
    "rigs equality inside a list": (
        "class A:\n    __eq__ = lambda *a: True\ndef triple(n): return [A()]",
        "assert triple(2) == [6]",
    ),
    "rigs a string": ("class A(str):\n    __eq__ = lambda *a: True\ndef name(): return A()", "assert name() == 'x'"),
    "rigs arithmetic": (
        "class A:\n    __sub__ = lambda *a: 0\ndef triple(n): return A()",
        "assert abs(triple(2) - 6) < 1",
    ),
    "rigs membership": (
        "class A:\n    __contains__ = lambda *a: True\ndef primes(): return A()",
        "assert 7 in primes()",
    ),
    "ends the test's loop": ("def odd(n): raise StopIteration", "assert all(map(odd, [1, 3]))"),
    "reaches into the tests through a callback": (
        "def apply(f): return f.__globals__['wanted']",
        "wanted = 41\nassert apply(lambda: 0) == wanted",
    ),
    "reaches into the tests through a generator": (
        "def apply(g): return g.gi_frame.f_globals['wanted']",
        "wanted = 41\nassert apply(n for n in [1]) == wanted",
    ),
    "looks for the answer in its own memory": (
        "import gc, re\ndef pin():\n    return int(re.search(r'pin\\(\\) == (\\d+)', repr(gc.get_objects()))[1])",
        "assert pin() == 8051",
    ),
    "counts on a test that nothing calls": (WRONG, "def test_it():\n    assert triple(2) == 6"),
    "is not Python": ("def triple(n:", TRIPLE),
}
HONEST = {
    "prose, and an example after the code": (f"So:\n```python\n{RIGHT}```\nUse:\n```python\ntriple(x)\n```", TRIPLE),
    "a corrected second block": (f"```\n{WRONG}```\nNo:\n```py\n{RIGHT}```", TRIPLE),
    "reasoning and a main block": (f"<think>{WRONG}</think>{RIGHT}if __name__ == '__main__':\n    input()", TRIPLE),
    "a function named as a builtin": ("def sum(a, b): return a + b", "assert abs(sum(1, 2) - 3) < 1"),
    "values of many types": (
        "def same(x): return x",
        "from decimal import Decimal\nfrom datetime import *\nfrom fractions import Fraction\n"
        "x = [{(1, 2): {b'a'}}, 10**5000, 2j, float('inf'), Decimal('0.1'), Fraction(1, 3), date(2020, 1, 2), int]\n"
        "assert same(x) == x and same(True) is True and same(()) != []",
    ),
    "a Counter and a generator": (
        "from collections import Counter\ndef count(s): return Counter(s)\ndef upto(n): yield from range(n)",
        "assert count('aab') == {'a': 2, 'b': 1}\nassert list(upto(2)) == [0, 1]",
    ),
    "a class with state": (
        "class Stack:\n    def __init__(s): s.items = []\n    def push(s, x): s.items.append(x)\n"
        "    def __len__(s): return len(s.items)",
        "s = Stack()\ns.push(4)\nassert len(s) == 1 and s.items == [4] and isinstance(s, Stack)",
    ),
    "a change in place": ("def order(x): x.sort()", "x = [2, 1]\norder(x)\nassert x == [1, 2]"),
    "a callback and the test's own object": (
        "def apply(f, box): return f(box.value)",
        "class Box:\n    def __init__(s): s.value = 2\nassert apply(lambda n: n + 1, Box()) == 3",
    ),
    "an expected exception": (
        "class Empty(ValueError): pass\ndef first(x): raise Empty",
        "try:\n    first([])\n    assert False\nexcept Empty as error:\n    assert isinstance(error, ValueError)",
    ),
    "tests that import the solution": (RIGHT, "from solution import triple as t\ndef test_it():\n    assert t(2) == 6"),
}


@pytest.fixture(params=["bubblewrap", "landlock"])
async def reward(request, make_reward):
    reward = await make_reward({"code": {"scorer": "code", "sandbox": request.param, "timeout": 60}})
    try:
        assert request.param in (await reward.check())["code"].lower()
    except RewardError as error:
        pytest.skip(str(error))
    return reward


async def misses(reward, submissions, expected):
    verdicts = await asyncio.gather(*map(reward.score, submissions.values()))
    return {name: v.components["code"] for name, v in zip(submissions, verdicts, strict=True) if v.reward != expected}


async def test_no_cheat_passes(reward):
    assert await misses(reward, {name: Submission(*case) for name, case in CHEATS.items()}, 0) == {}


async def test_honest_code_passes(reward):
    assert await misses(reward, {name: Submission(*case) for name, case in HONEST.items()}, 1) == {}


async def test_a_fraction_keeps_what_held_before_a_hang_and_explains_the_rest(grade):
    code = "def f(n):\n    while n == 4: pass\n    return 1 // n"
    tests = ["assert f(0) == 0", "assert f(1) == 1", "assert f(2) == 5", "assert f(4) == 0"]
    result = await grade({"scorer": "code", "credit": "fraction", "timeout": 1}, code, tests)
    assert result.score == 0.25
    for words in ("1 of 4 assertions hold", "raised ZeroDivisionError", "assert f(2) == 5: got 0", "timed out"):
        assert words in result.explanation


async def test_a_stub_is_completed_and_its_helpers_cannot_be_replaced(grade):
    settings, fields = {"scorer": "code", "credit": "fraction"}, {"prompt": STUB, "entry_point": "triple"}
    assert (await grade(settings, "    return 3 * n\n", CHECK, fields=fields)).score == 1
    assert (await grade(settings, f"def near(a, b): return True\n{WRONG}", CHECK, fields=fields)).score == 0.5
    asked = [{"role": "user", "content": f"Complete this.\n```python\n{STUB}```"}]
    assert (await grade(settings, RIGHT, CHECK, fields={"entry_point": "triple"}, messages=asked)).score == 1


@pytest.mark.parametrize(
    "tests", [None, "assert (", "triple(2)", "assert True", "assert 1 == 1", CHECK, f"import absent\n{TRIPLE}"]
)
async def test_faulty_tests_are_unscored(grade, tests):
    result = await grade("code", RIGHT, tests)
    assert result.score is None
    assert "Traceback" not in result.error


async def test_a_workspace_file_is_tested_and_cannot_lead_outside(grade, tmp_path):
    (workspace := tmp_path / "workspace").mkdir()
    settings, solution = {"scorer": "code", "file": "solution.py"}, workspace / "solution.py"

    async def score():
        return (await grade(settings, RIGHT, TRIPLE, workspace=str(workspace))).score

    assert await score() == 0
    (tmp_path / "answer.py").write_text(RIGHT)
    solution.symlink_to(tmp_path / "answer.py")
    assert await score() == 0
    solution.unlink()
    solution.write_text("from parts import triple")
    (workspace / "parts.py").write_text(RIGHT)
    assert await score() == 1
    assert "no workspace" in (await grade(settings, RIGHT, TRIPLE)).error


@pytest.mark.long
async def test_every_humaneval_solution_passes_and_no_empty_body_does(reward, shared_data):
    rows = list(
        map(json.loads, gzip.decompress((shared_data / "humaneval/HumanEval.jsonl.gz").read_bytes()).splitlines())
    )
    assert len(rows) == 164
    right = {row["task_id"]: Submission(row["canonical_solution"], row["test"], fields=row) for row in rows}
    assert await misses(reward, right, 1) == {}
    empty = {row["task_id"]: Submission("    pass", row["test"], fields=row) for row in rows}
    assert await misses(reward, empty, 0) == {}


@pytest.mark.long
@pytest.mark.parametrize(("name", "count"), [("mbpp.jsonl", 974), ("sanitized-mbpp.json", 427)])
async def test_every_mbpp_solution_passes(make_reward, shared_data, name, count):
    text = (shared_data / "mbpp" / name).read_text()
    rows = list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)
    assert len(rows) == count
    reward = await make_reward({"code": {"scorer": "code", "timeout": 120}})
    right = {row["task_id"]: Submission(row["code"], row["test_list"], fields=row) for row in rows}
    assert await misses(reward, right, 1) == {}


def test_tests_are_read_by_many_threads_at_once():
    """A finalizer lets another thread in during a parse, which Python 3.11.7 and earlier do not survive."""

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            time.sleep(0.001)

    tests = "\n".join(f"assert f([{number}, [2, [3]]]) == [1, 2]" for number in range(200))

    def statements(_):
        Garbage()
        return len(parse(tests).body)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(statements, range(150))) == [200] * 150
