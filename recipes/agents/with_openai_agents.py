"""An agent of the OpenAI Agents SDK."""

from agents import Agent, function_tool
from tools import TOOLS

agent = Agent(name="solver", model="policy", tools=[function_tool(each) for each in TOOLS])
