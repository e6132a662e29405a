"""Drive a plan from Python: print it as it moves, and answer its questions.

Usage: python examples/drive_a_plan.py FOLDER "GOAL"
"""

import asyncio
import sys

from surefoot import Surefoot, events


async def main(folder: str, goal: str) -> int:
    async with Surefoot() as surefoot:
        session = surefoot.create("local", cwd=folder)
        async for event in session.send(goal, plan=True):
            match event:
                case events.Question(kind="plan"):
                    print(*(f"- {step.title}" for step in session.plan.steps), sep="\n")
                    session.answer(event, await choose(event))
                case events.Question():
                    print(event.command or event.diff or "")
                    session.answer(event, await choose(event))
                case events.StepMoved():
                    print(f"{event.title}: {event.evidence or event.state}")
                case events.Notice() | events.Error() | events.Tallied():
                    print(event.message)
                case events.Result():
                    print(event.text)
    return event.exit_code


async def choose(question: events.Question) -> str:
    choice = None
    while choice not in question.options:
        choice = await asyncio.to_thread(input, f"{question.message} [{', '.join(question.options)}] ")
    return choice


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
