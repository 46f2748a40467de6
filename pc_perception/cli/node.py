"""Run one lifecycle node."""

import argparse
import sys
from pathlib import Path

from pc_perception.ros.settings import NODE_NAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=NODE_NAMES)
    parser.add_argument(
        "ros_arguments", nargs=argparse.REMAINDER, help="For example: --ros-args -p ratio:=2"
    )


def run(options: argparse.Namespace) -> None:
    import rclpy

    from pc_perception.ros.context import ros_running

    with ros_running(options.ros_arguments):
        import torch

        from pc_perception.ros.node import CloudNode

        # One core to a stage: torch's own threads would spin, and starve DDS and the other stage.
        torch.set_num_threads(1)
        node = CloudNode(options.name)
        try:
            node.autostart()
            rclpy.spin(node)
        finally:
            node.destroy_node()


def executable() -> int:
    """`ros2 run pc_perception NAME`."""
    from pc_perception.cli import main

    return main(["node", Path(sys.argv[0]).name, *sys.argv[1:]])
