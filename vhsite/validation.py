"""Checks users' settings against a record, and words the first mistake for them."""

from __future__ import annotations

from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from vhsite.errors import VhsiteError, suggestion

M = TypeVar("M", bound=BaseModel)


def validate(kind: type[M], data: object, where: object) -> M:
    """`data` as a `kind`. `where` names the file or table for the error."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the more useful report.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        path = first["loc"]
        key = ".".join(str(part) for part in path)
        if first["type"] == "extra_forbidden":
            hint = suggestion(str(path[-1]), _keys_at(kind, path[:-1]))
            raise VhsiteError(f"{where}: unknown key '{key}'. {hint}") from error
        if first["type"] == "missing":
            raise VhsiteError(f"{where}: '{key}' is missing.") from error
        # A table is never repeated: it may hold a key, and the message may end in a public log.
        given = "" if isinstance(first["input"], dict) else f", not {first['input']!r:.80}"
        problem = first["msg"].removeprefix("Value error, ")
        raise VhsiteError(f"{where}: {key + ': ' if key else ''}{problem}{given}.") from error


def _keys_at(kind: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    for part in path:
        if isinstance(part, str) and part in kind.model_fields:
            kind = _model_in(kind.model_fields[part].annotation) or kind
    return list(kind.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
