"""Make a ROS 2 bag of a KITTI drive, a folder of clouds or a ROS 1 bag, with no ROS."""

import argparse

from pc_perception.cli.options import add_settings, path, read_settings
from pc_perception.offline.settings import ConvertSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=path, help="A ROS 1 bag keeps its own topics and frames.")
    parser.add_argument("bag", type=path, help="The folder to make.")
    add_settings(parser, ConvertSettings)


def run(options: argparse.Namespace) -> None:
    from pc_perception.offline.convert import convert

    convert(options.source, options.bag, read_settings(options, ConvertSettings))
