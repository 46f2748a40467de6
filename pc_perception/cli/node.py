"""Run one lifecycle node."""

import argparse
import os
import sys
from pathlib import Path

from pc_perception.settings import STAGES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES)
    parser.add_argument(
        "ros_arguments", nargs=argparse.REMAINDER, help="For example: --ros-args -p ratio:=2"
    )


def run(options: argparse.Namespace) -> None:
    from pc_perception.ros.context import ros_running
    from pc_perception.ros.transport import use_large_cloud_profile

    use_large_cloud_profile()
    with ros_running(options.ros_arguments):
        from pc_perception.ros.node import run_node

        run_node(options.name)
    # Python would wait for the threads of an abandoned frame, or for their compiler.
    os._exit(0)


def executable() -> int:
    """`ros2 run pc_perception NAME`."""
    from pc_perception.cli import main

    return main(["node", Path(sys.argv[0]).name, *sys.argv[1:]])
