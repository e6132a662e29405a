"""What a step does. Proposals and runbooks use the same three shapes."""

from typing import Annotated, Any

from pydantic import ConfigDict, Discriminator, Field, Tag

from surefoot.core.values import Value

ABSENT = "absent"
"""The digest of a file that does not exist."""


class Strict(Value):
    model_config = ConfigDict(extra="forbid")


class FileEdit(Strict):
    path: str = Field(min_length=1)
    old_text: str = Field(min_length=1)
    new_text: str
    sudo: bool = False


class FileWrite(Strict):
    path: str = Field(min_length=1)
    content: str
    sudo: bool = False
    expect: str | None = Field(None, description="SHA-256 of the content to replace, or `absent`.")


class RunAction(Strict):
    run: str = Field(min_length=1)
    timeout: float | None = Field(None, gt=0)


class EditAction(Strict):
    edit: FileEdit


class WriteAction(Strict):
    write: FileWrite


def _shape(action: Any) -> str | None:
    names = action if isinstance(action, dict) else getattr(action, "__dict__", ())
    return next((name for name in ("run", "edit", "write") if name in names), None)


Action = Annotated[
    Annotated[RunAction, Tag("run")] | Annotated[EditAction, Tag("edit")] | Annotated[WriteAction, Tag("write")],
    Discriminator(_shape, custom_error_type="action", custom_error_message="An action needs one of run, edit or write"),
]


def action_key(action: Action) -> str:
    """Equal for two actions exactly when they do the same thing."""
    return action.model_dump_json(exclude={"timeout"}, exclude_defaults=True)
