"""A CrewAI agent. A Crew can take its place, with {prompt} in the description of a task."""

from crewai import LLM, Agent
from crewai.tools import tool
from tools import TOOLS

agent = Agent(
    role="Solver",
    goal="Do the task.",
    backstory="You use your tools, and answer briefly.",
    llm=LLM(model="policy", provider="openai"),
    tools=[tool(each) for each in TOOLS],
)
