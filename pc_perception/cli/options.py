"""Command-line options from a settings class."""

import argparse
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from pc_perception.settings import (
    PipelineSettings,
    Settings,
    SomeSettings,
    Vector,
    declared_settings,
)

PARSED_AS: dict[Any, dict[str, Any]] = {
    bool: {"action": argparse.BooleanOptionalAction},
    Vector: {"type": float, "nargs": 3, "metavar": ("X", "Y", "Z")},
}


def path(text: str) -> Path:
    """The shell leaves the ~ of `--out=~/a` and `bag:=~/a` alone."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def add_model_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("settings (the preset changes some of these defaults)")
    add_settings(group, PipelineSettings)


def read_model_settings(options: argparse.Namespace, sensor: str, method: str) -> PipelineSettings:
    from pc_perception.presets import preset_settings

    return preset_settings(sensor, method, **given_settings(options, PipelineSettings))


def add_settings(parser: argparse._ActionsContainer, settings: type[Settings]) -> None:
    for declared, kind in declared_settings(settings):
        choices = declared.metadata["choices"]
        options = f" One of {', '.join(choices)}." if choices else ""
        default = "" if declared.default in (None, "") else f" Default: {declared.default}."
        parser.add_argument(
            f"--{declared.name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=declared.metadata["description"] + options + default,
            **PARSED_AS.get(kind, {"type": kind}),
        )


def read_settings(options: argparse.Namespace, settings: type[SomeSettings]) -> SomeSettings:
    return settings(**given_settings(options, settings))


def given_settings(options: argparse.Namespace, settings: type[Settings]) -> dict[str, Any]:
    return {
        each.name: getattr(options, each.name) for each in fields(settings) if each.name in options
    }
