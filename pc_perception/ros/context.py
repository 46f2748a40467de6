"""Starting and stopping ROS in a program."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import rclpy


@contextmanager
def ros_running(arguments: Sequence[str] = ()) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the block quietly."""
    rclpy.init(args=list(arguments))
    try:
        yield
    except KeyboardInterrupt:
        pass
    except Exception:
        # A signal shuts ROS down from another thread, and the call in progress then raises.
        if rclpy.ok():
            raise
    finally:
        rclpy.try_shutdown()
        # Under `ros2 launch`, Ctrl-C arrives twice: from the terminal, then from launch.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
