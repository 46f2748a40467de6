"""Publish a KITTI raw drive or odometry sequence."""

import argparse
from pathlib import Path

from pc_perception.cli.options import add_settings, read_settings
from pc_perception.ros.settings import PlaySettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="A folder with one drive or sequence in it.")
    add_settings(parser, PlaySettings)


def run(options: argparse.Namespace) -> None:
    from pc_perception.io.drives import find_drive
    from pc_perception.ros.context import ros_running
    from pc_perception.ros.player import paced, play
    from pc_perception.ros.transport import use_large_cloud_profile

    settings = read_settings(options, PlaySettings)
    drive = find_drive(options.source.expanduser())
    use_large_cloud_profile()
    with ros_running():
        play(paced(drive, settings), settings)
