"""openai-agents with a shell tool and its log in SQLite. Usage: stream|whole MESSAGE...

The last line printed is the process's CPU time after each message.
"""

import asyncio
import os
import sys
import time

from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, function_tool, set_tracing_disabled
from openai import AsyncOpenAI


@function_tool
async def shell(command: str) -> str:
    """Run a shell command."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_shell(command, stdout=pipe, stderr=asyncio.subprocess.STDOUT)
    output, _ = await process.communicate()
    return f"Exit code {process.returncode}\n{output.decode()}"


async def main(delivery: str, *messages: str) -> None:
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=os.environ["SUREFOOT_BASE_URL"], api_key=os.environ["SUREFOOT_API_KEY"])
    model = OpenAIChatCompletionsModel(os.environ["SUREFOOT_MODEL"], client)
    agent = Agent(name="operator", instructions="You work on a server. Verify each step.", tools=[shell], model=model)
    session, spent = SQLiteSession("job", "session.db"), []
    for message in messages:
        if delivery == "stream":
            async for _ in Runner.run_streamed(agent, message, session=session).stream_events():
                pass
        else:
            await Runner.run(agent, message, session=session)
        spent.append(time.process_time())
    print(spent)


asyncio.run(main(*sys.argv[1:]))
