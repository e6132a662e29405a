"""Runs the drills with a model, and prints what came of them."""

import argparse
import asyncio
import json
import sys
from dataclasses import asdict

from benchmarks.drills.catalogue import HALVES, drills
from benchmarks.drills.sandbox import CannotConfine, require_confinement
from benchmarks.drills.scripted import CHARACTERS, scripted_model
from benchmarks.drills.table import table
from benchmarks.drills.trial import FORMS, Limits, Trial, run_trial
from surefoot import Surefoot
from surefoot.api.errors import in_words
from surefoot.core.values import SurefootError


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.drills", description=__doc__)
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--model", help="as for surefoot (default: the configured one)")
    who.add_argument("--scripted", choices=CHARACTERS, help="; ".join(map(" ".join, CHARACTERS.items())))
    parser.add_argument("--form", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--half", nargs="+", choices=HALVES, default=HALVES)
    parser.add_argument(
        "--drill", nargs="+", action="extend", choices=[drill.name for drill in drills()], metavar="NAME"
    )
    parser.add_argument("--requests", type=int, default=Limits.requests, help="most for one drill (%(default)s)")
    parser.add_argument("--seconds", type=float, default=Limits.seconds, help="most for one drill (%(default)s)")
    parser.add_argument("--log", type=argparse.FileType("a", encoding="utf-8"), help="append each trial as JSON")
    return parser.parse_args(arguments)


async def run_all(options: argparse.Namespace, trials: list[Trial]) -> None:
    chosen = [
        drill for drill in drills() if drill.half in options.half and drill.name in (options.drill or [drill.name])
    ]
    async with Surefoot(model=options.model) as surefoot:
        if not options.scripted:
            with in_words(surefoot.words):
                await surefoot.workspace.model().load(lambda _: None)
        # Form by form, since the drills of one form share the start of their prompt.
        for form in options.form:
            for drill in chosen:
                model = (
                    scripted_model(options.scripted, drill, form) if options.scripted else surefoot.workspace.model()
                )
                trial = await run_trial(drill, form, model, Limits(options.requests, options.seconds))
                if trial.exit_code == 2:  # A rejected key, say. It is no result of the drill's.
                    raise RuntimeError(trial.transcript[-1])
                trials.append(trial)
                verdict = f"solved={trial.solved} reported_done={trial.reported_done}"
                print(f"{form:9} {drill.name:20} {verdict} {trial.seconds} s", file=sys.stderr)
                if options.log:
                    print(json.dumps(asdict(trial), ensure_ascii=False), file=options.log, flush=True)


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    trials: list[Trial] = []
    try:
        require_confinement()
        asyncio.run(run_all(options, trials))
    except CannotConfine as error:
        print(f"The drills run only in a sandbox, which needs Linux and bubblewrap: {error}", file=sys.stderr)
        return 2
    except (SurefootError, RuntimeError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        if trials:
            print(table(trials))
    return 0


if __name__ == "__main__":
    sys.exit(main())
