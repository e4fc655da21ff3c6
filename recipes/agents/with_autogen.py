"""An AutoGen agent. A team can take its place."""

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from tools import TOOLS

ABOUT = {"family": "unknown", "function_calling": True, "vision": False, "json_output": False}

client = OpenAIChatCompletionClient(model="policy", model_info=ABOUT | {"structured_output": False})
agent = AssistantAgent("solver", client, tools=TOOLS, system_message=None, max_tool_iterations=100)
