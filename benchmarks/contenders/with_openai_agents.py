"""openai-agents with a shell tool and its log in SQLite. Usage: MESSAGE"""

import asyncio
import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, function_tool, set_tracing_disabled
from openai import AsyncOpenAI


@function_tool
async def shell(command: str) -> str:
    """Run a shell command."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_shell(command, stdout=pipe, stderr=asyncio.subprocess.STDOUT)
    output, _ = await process.communicate()
    return f"Exit code {process.returncode}\n{output.decode()}"


async def main(message: str) -> None:
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=os.environ["SUREFOOT_BASE_URL"], api_key=os.environ["SUREFOOT_API_KEY"])
    model = OpenAIChatCompletionsModel(os.environ["SUREFOOT_MODEL"], client)
    agent = Agent(name="operator", instructions="You work on a server. Verify each step.", tools=[shell], model=model)
    await Runner.run(agent, message, session=SQLiteSession("job", "session.db"))


asyncio.run(main(sys.argv[1]))
