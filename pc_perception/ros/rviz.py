"""Opens RViz in the frame that the clouds come in, which no config file can know beforehand."""

import argparse
import os
import shutil
import sys

import rclpy
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from pc_perception import resources
from pc_perception.ros.context import ros_running
from pc_perception.ros.settings import CLOUD_TOPICS, NAMESPACE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed-frame", default="", help="Use this frame, and do not wait.")
    options, ros_arguments = parser.parse_known_args()
    if shutil.which("rviz2") is None:
        print("rviz2 is not installed, so no window opens", file=sys.stderr)
        return
    command = None
    with ros_running(ros_arguments):
        node = rclpy.create_node("rviz", namespace=NAMESPACE)
        frame = options.fixed_frame or _frame_of_first_cloud(node)
        config = resources.shipped("config") / "pc_perception.rviz"
        command = ["rviz2", "-d", str(config), "-f", frame, *ros_arguments, "--ros-args"]
        for topic in *CLOUD_TOPICS, "markers":
            command += ["-r", f"/{NAMESPACE}/{topic}:={node.resolve_topic_name(topic)}"]
    if command:
        os.execvp(command[0], command)


def _frame_of_first_cloud(node: Node) -> str:
    clouds: list[PointCloud2] = []
    node.create_subscription(PointCloud2, "measured", clouds.append, 1)
    node.get_logger().info("RViz opens when the first cloud arrives")
    while not clouds:
        rclpy.spin_once(node)
    return clouds[0].header.frame_id
