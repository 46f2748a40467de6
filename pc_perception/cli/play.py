"""Publish a KITTI drive, a folder of clouds or a bag."""

import argparse

from pc_perception.cli.options import add_settings, path, read_settings
from pc_perception.ros.settings import PlaySettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=path, help="A drive, a folder of clouds, a file or a bag.")
    add_settings(parser, PlaySettings)


def run(options: argparse.Namespace) -> None:
    from pc_perception.ros.context import ros_running
    from pc_perception.ros.player import open_source, paced, play
    from pc_perception.ros.transport import use_large_cloud_profile

    settings = read_settings(options, PlaySettings)
    recording = open_source(options.source, settings)
    use_large_cloud_profile()
    with ros_running():
        play(paced(recording, settings), settings)
