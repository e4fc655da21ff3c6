"""A LangChain agent, which is a LangGraph graph. Any graph whose state has `messages` can take its place."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from tools import TOOLS

agent = create_agent(ChatOpenAI(model="policy"), TOOLS)
