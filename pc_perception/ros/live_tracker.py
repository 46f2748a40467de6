"""The tracker, with time from each cloud's header and poses from TF."""

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from pc_perception.ros.frames import Frames
from pc_perception.ros.outputs import Result
from pc_perception.ros.throttle import Throttle
from pc_perception.segmentation.tracking.tracker import Tracker


class LiveTracker:
    def __init__(self, node: Node, frames: Frames) -> None:
        self._node, self._frames = node, frames
        self._tracker, self._throttle = Tracker(), Throttle()
        self._frame_names = "", ""
        self.problem = ""
        """Why the last cloud had no pose, if it should have."""

    def __call__(self, result: Result, fixed_frame: str) -> Result:
        header = result.header
        if self._frame_names != (header.frame_id, fixed_frame):
            self._frame_names = header.frame_id, fixed_frame
            self._tracker.reset()
        stamp = header.stamp.sec + header.stamp.nanosec / 1e9
        cloud = self._tracker(result.cloud, stamp, self._pose(header, fixed_frame), result.mounting)
        return result._replace(cloud=cloud, velocities=self._tracker.velocities)

    def _pose(self, header: Header, fixed_frame: str) -> np.ndarray | None:
        try:
            pose, self.problem = self._frames.pose(header, fixed_frame) if fixed_frame else None, ""
        except LookupError as error:
            pose = None
            self.problem = f"no velocities without the pose of {header.frame_id!r}: {error}"
            if self._throttle.allows(error):
                self._node.get_logger().warning(self.problem)
        return pose
