"""The user's rules and skills, from the settings folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from surefoot.core.text import one_line, size
from surefoot.core.values import Phrase, UsageError
from surefoot.store.home import read_text

PROMPT_LIMIT = 16 * 1024
SKILL_LIMIT = 64 * 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str


@dataclass(frozen=True)
class Guidance:
    rules: list[str]
    skills: dict[str, Skill]
    skipped: list[Phrase]
    """Why each broken skill was left out."""

    def rewritten(self, change: Callable[[str], str]) -> "Guidance":
        """What of it goes into the prompt."""
        skills = {name: replace(each, description=change(each.description)) for name, each in self.skills.items()}
        return Guidance([*map(change, self.rules)], skills, self.skipped)


def load_guidance(folder: Path) -> Guidance:
    """A broken rule file is an error, since going on without the user's rules is not safe."""
    guidance, used = Guidance([], {}, []), 0

    def charge(text: str, path: Path) -> None:
        nonlocal used
        if used + size(text) > PROMPT_LIMIT:
            raise UsageError("input.guidance_too_large", file=str(path), limit=PROMPT_LIMIT // 1024)
        used += size(text)

    for path in (*_find(folder, "agents.md"), *_find(folder / "rules", "*.md")):
        if rule := read_text(path).strip():
            charge(rule, path)
            guidance.rules.append(rule)
    for path in _find(folder / "skills", "*/skill.md"):
        try:
            skill = _read_skill(path)
            if skill.name in guidance.skills:
                raise UsageError("input.skill_repeated", file=str(path), name=skill.name)
            charge(skill.name + skill.description, path)
            guidance.skills[skill.name] = skill
        except UsageError as error:
            guidance.skipped.append(error.phrase)
    return guidance


def _find(folder: Path, pattern: str) -> list[Path]:
    caseless = "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else letter for letter in pattern)
    return sorted(path for path in folder.glob(caseless) if not path.name.startswith("."))


def _read_skill(path: Path) -> Skill:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    parts = _FRONT_MATTER.match(read_text(path, SKILL_LIMIT))
    try:
        header = YAML(typ="base").load(parts[1]) if parts else None
    except (YAMLError, RecursionError) as error:
        raise UsageError("input.skill_not_yaml", file=str(path), detail=one_line(str(error))) from None
    fields = {str(key).lower(): value for key, value in header.items()} if isinstance(header, dict) else {}
    if not (parts and fields.get("description")):
        raise UsageError("input.skill_without_description", file=str(path))
    name = one_line(str(fields.get("name") or path.parent.name))
    return Skill(name, one_line(str(fields["description"])), parts[2].strip())
