"""How the programs that run another command on the same host take their own arguments. This proves nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Form:
    letters: str = ""
    names: str = ""
    """The short and the long options that take a value."""
    operands: int = 0
    """How many stand before the command."""

    def takes_value(self, option: str) -> bool:
        """In the next word, as after `-Hu` but not `-uroot`."""
        if option.startswith("--"):
            return option[2:] in self.names.split()
        first = next((place for place, letter in enumerate(option) if letter in self.letters), None)
        return option.startswith(("-", "+")) and first == len(option) - 1

    def own(self, arguments: Sequence[str]) -> Sequence[str]:
        """Those that stand before the command."""
        operands, is_value = self.operands, False
        for place, text in enumerate(arguments):
            # As the last word, `A=b reboot` is a script.
            if is_value or text.startswith(("-", "+")) or (re.match(r"\w+=", text) and place < len(arguments) - 1):
                is_value = not is_value and self.takes_value(text)
                if text.startswith(("-u", "--user")):  # runuser then takes no operand.
                    operands = 0
            elif operands:
                operands -= 1
            else:
                return arguments[:place]
        return arguments

    def script_in(self, options: Sequence[str]) -> str:
        """As in `su -c SCRIPT`."""
        for flag, text in pairwise(("", *options)) if "command" in self.names.split() else ():
            if re.fullmatch(r"-[lmp]*c|--command", flag) or text.startswith("--command="):
                return text.removeprefix("--command=")
        return ""


SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh")
_SU = Form("cgGsuw", "command session-command group supp-group shell user whitelist-environment", 1)
FORMS = {
    "sudo": Form("CDgpRrTtUu", "chdir chroot close-from command-timeout group other-user prompt role type user"),
    "doas": Form("Cu"),
    "pkexec": Form("u", "user"),
    "su": _SU,
    "runuser": _SU,
    "setpriv": Form("", "ruid euid reuid rgid egid regid groups inh-caps ambient-caps bounding-set"),
    "env": Form("Cu", "chdir unset"),
    "timeout": Form("ks", "kill-after signal", 1),
    "flock": Form("cEw", "command conflict-exit-code timeout wait", 1),
    "nice": Form("n", "adjustment"),
    "ionice": Form("cn", "class classdata"),
    "chrt": Form("DPT", "sched-deadline sched-period sched-runtime", 1),
    "taskset": Form(operands=1),
    "numactl": Form("CNimp", "physcpubind cpunodebind interleave membind preferred"),
    "stdbuf": Form("eio", "error input output"),
    "time": Form("fo", "format output"),
    "strace": Form("EPeosu", "output"),
    "exec": Form("a"),
    "xargs": Form("EILPadns", "arg-file delimiter max-args max-chars max-procs"),
    "systemd-inhibit": Form("", "mode what who why"),
    "systemd-run": Form(
        "Epu",
        "description gid nice on-active on-boot on-calendar on-startup on-unit-active on-unit-inactive property"
        " service-type setenv slice timer-property uid unit working-directory",
    ),
    **dict.fromkeys(("command", "busybox", "nohup", "setsid", "prlimit", "unbuffer", "chronic", "eatmydata"), Form()),
    **dict.fromkeys(SHELLS, Form("oO", "rcfile init-file")),
}
