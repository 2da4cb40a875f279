"""Options that say how sources are read and pages are drawn. Each is a key of an experiment's `[options]`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
_KEY = "vhsite.drawing"


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value is not None and value is not False and value != ():
        setting = {str(parameter.name): list(value) if isinstance(value, tuple) else value}
        _check(setting)
        context.meta.setdefault(_KEY, {}).update(setting)


def _check(setting: dict[str, object]) -> None:
    from pydantic import ValidationError

    from vhsite.tasks.image_to_code.options import ImageToCodeOptions

    try:
        ImageToCodeOptions.model_validate(setting)
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"].removeprefix("Value error, ") + ".") from error


def _option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, expose_value=False, callback=_remember, **settings)


def options(command: F) -> F:
    """Adds the options to a command, which reads them with `given()`."""
    added: list[Callable[[F], F]] = [
        _option(
            "--viewport",
            metavar="WxH|source",
            help="The browser's window, or 'source' for the source's own size.  [default: decided from the case]",
        ),
        _option(
            "--scale",
            type=click.FloatRange(0.25, 8),
            help="Image pixels to one CSS pixel: 2 for a retina screenshot.  [default: the file's density, else 1]",
        ),
        _option(
            "--color-scheme",
            type=click.Choice(["light", "dark"]),
            help="The mode that the source was captured in.  [default: light]",
        ),
        _option(
            "--crop",
            metavar="TOP,RIGHT,BOTTOM,LEFT",
            help="CSS pixels to cut off the source, such as a scrollbar. One number stands for all four.",
        ),
        _option("--fetch-assets", is_flag=True, help="Fetch and freeze what pages ask of known public hosts."),
        _option(
            "--asset-host",
            "asset_hosts",
            multiple=True,
            metavar="HOST",
            help="Another host that --fetch-assets may ask. May be repeated.",
        ),
    ]
    for option in reversed(added):
        command = option(command)
    return command


def given() -> dict[str, Any]:
    """The options that the command line set, by their keys."""
    return dict(click.get_current_context().meta.get(_KEY, {}))


def shorthands() -> dict[str, Any]:
    """The same, as `--set` would name them."""
    return {f"options.{key}": value for key, value in given().items()}
