"""Replies as each family writes them, read with ms-swift's parser for that family."""

import json

import pytest

from workbench.training.plugin.replies import read_reply

pytestmark = pytest.mark.training

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]
ARGUMENTS = '{"city": "Ghent", "days": 2}'
PAIRS = "<arg_key>city</arg_key>\n<arg_value>Ghent</arg_value>\n<arg_key>days</arg_key>\n<arg_value>2</arg_value>\n"
WRITTEN = {
    "qwen3": f'<tool_call>\n{{"name": "weather", "arguments": {ARGUMENTS}}}\n</tool_call>',
    "qwen3_5": "<tool_call>\n<function=weather>\n<parameter=city>\nGhent\n</parameter>\n"
    "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
    "glm4_5": f"<tool_call>weather\n{PAIRS}</tool_call>",
    "deepseek_v3_1": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>weather<｜tool▁sep｜>{ARGUMENTS}"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "llama3_2": f'{{"name": "weather", "parameters": {ARGUMENTS}}}',
}


def read(text, template="qwen3", thinking=False, tools=TOOLS):
    from swift.agent_template import agent_template_map
    from swift.template import TEMPLATE_MAPPING

    parser = agent_template_map[TEMPLATE_MAPPING[template].agent_template]()
    return read_reply(text, thinking=thinking, parser=parser, tools=tools)


@pytest.mark.parametrize("template", WRITTEN)
def test_reasoning_text_and_a_tool_call_come_apart(template):
    text = "" if template == "llama3_2" else "Let me look."
    reply = read(f"<think>\nA forecast.\n</think>\n\n{text}\n{WRITTEN[template]}", template)
    assert (reply["reasoning"], reply["content"], reply["unparsed"]) == ("A forecast.", text, False)
    calls = [(call["name"], json.loads(call["arguments"])) for call in reply["tool_calls"]]
    assert calls == [("weather", {"city": "Ghent", "days": 2})]


@pytest.mark.parametrize("template", WRITTEN)
def test_a_call_that_is_cut_off_stays_text(template):
    reply = read(WRITTEN[template][:40], template)
    assert (reply["content"], reply["tool_calls"], reply["unparsed"]) == (WRITTEN[template][:40], [], True)


def test_a_call_inside_reasoning_or_without_tools_is_no_call():
    assert read(f"Perhaps {WRITTEN['qwen3']}", thinking=True)["tool_calls"] == []
    assert read(WRITTEN["qwen3"], tools=[])["content"] == WRITTEN["qwen3"]


@pytest.mark.parametrize("template", WRITTEN)
def test_an_agents_own_action_lines_are_left_to_it(template):
    text = "Action: weather\nAction Input: {}"
    assert read(text, template) == {"reasoning": None, "content": text, "tool_calls": [], "unparsed": False}


def test_a_think_block_that_the_prompt_opened():
    reply = read("So.\n</think>\n\nFour.", thinking=True)
    assert (reply["reasoning"], reply["content"]) == ("So.", "Four.")


@pytest.mark.parametrize("template", ["qwen3_5", "glm4_5"])
def test_an_argument_that_the_schema_calls_text_stays_text(template):
    [call] = read(WRITTEN[template].replace("Ghent", "9000"), template)["tool_calls"]
    assert json.loads(call["arguments"]) == {"city": "9000", "days": 2}
