"""deepagents with its local shell and its to-do tool, and no checkpoints. Usage: MESSAGE"""

import os
import sys

from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend
from langchain.agents.middleware import TodoListMiddleware
from langchain_openai import ChatOpenAI

message = sys.argv[1]
model = ChatOpenAI(
    model=os.environ["SUREFOOT_MODEL"],
    base_url=os.environ["SUREFOOT_BASE_URL"],
    api_key=os.environ["SUREFOOT_API_KEY"],
    streaming=False,
)
agent = create_deep_agent(model, backend=LocalShellBackend(".", inherit_env=True), middleware=[TodoListMiddleware()])
state = agent.invoke({"messages": [{"role": "user", "content": message}]})
if failed := [each.content for each in state["messages"] if getattr(each, "status", None) == "error"]:
    sys.exit(f"Tool calls failed: {failed}")
