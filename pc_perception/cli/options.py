"""Command-line options from a settings class."""

import argparse
from dataclasses import fields
from typing import Any

from pc_perception.settings import Settings, SomeSettings, Vector, declared_settings

PARSED_AS: dict[Any, dict[str, Any]] = {
    bool: {"action": argparse.BooleanOptionalAction},
    Vector: {"type": float, "nargs": 3, "metavar": ("X", "Y", "Z")},
}


def add_settings(parser: argparse._ActionsContainer, settings: type[Settings]) -> None:
    for declared, kind in declared_settings(settings):
        default = "" if declared.default is None else f" Default: {declared.default}."
        parser.add_argument(
            f"--{declared.name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=declared.metadata["description"] + default,
            **PARSED_AS.get(kind, {"type": kind}),
        )


def read_settings(options: argparse.Namespace, settings: type[SomeSettings]) -> SomeSettings:
    return settings(**given_settings(options, settings))


def given_settings(options: argparse.Namespace, settings: type[Settings]) -> dict[str, Any]:
    return {
        each.name: getattr(options, each.name) for each in fields(settings) if each.name in options
    }
