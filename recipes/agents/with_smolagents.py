"""A smolagents agent. A CodeAgent can take its place."""

from smolagents import OpenAIServerModel, ToolCallingAgent, tool
from tools import TOOLS

agent = ToolCallingAgent([tool(each) for each in TOOLS], OpenAIServerModel("policy"))
# Its own prompt has a thousand tokens of examples, which crowd a small model.
agent.prompt_templates["system_prompt"] = "Do the task. Call a tool in every reply, and final_answer in the last."
