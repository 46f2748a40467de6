"""Show a result in a window, or draw it to a PNG. A cloud that is no result is processed first."""

import argparse

from pc_perception.cli.options import (
    add_model_settings,
    add_settings,
    path,
    read_model_settings,
    read_settings,
)
from pc_perception.offline.settings import ViewSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=path, help="Whatever `run` reads or writes.")
    parser.add_argument("--out", type=path, help="Write this PNG, and open no window.")
    add_settings(parser, ViewSettings)
    add_model_settings(parser)


def run(options: argparse.Namespace) -> None:
    from pc_perception.offline.view import view

    settings = read_settings(options, ViewSettings)
    models = read_model_settings(options, settings.sensor, settings.method)
    view(options.input, options.out, settings, models, "sensor" in options or "model" in options)
