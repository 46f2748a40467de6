"""Densify and label a file, a folder, a KITTI drive or a bag, with no ROS."""

import argparse

from pc_perception.cli.options import (
    add_model_settings,
    add_settings,
    path,
    read_model_settings,
    read_settings,
)
from pc_perception.offline.settings import RunSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=path, help="A cloud file, a folder of them, a drive or a bag."
    )
    parser.add_argument(
        "--out", type=path, required=True, help="A file for one cloud; otherwise a folder or a bag."
    )
    add_settings(parser, RunSettings)
    add_model_settings(parser)


def run(options: argparse.Namespace) -> None:
    from pc_perception.offline.run import run_offline

    settings = read_settings(options, RunSettings)
    models = read_model_settings(options, settings.sensor, settings.method)
    run_offline(options.input, options.out, settings, models)
