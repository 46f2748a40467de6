"""Starting and stopping ROS in a program."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import rclpy


@contextmanager
def ros_running(arguments: Sequence[str] = ()) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the block quietly, whatever it is doing."""
    is_stopping = False

    def interrupt(*_: object) -> None:
        # Under `ros2 launch`, Ctrl-C arrives twice: from the terminal, then from launch.
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            raise KeyboardInterrupt

    # rclpy's own handlers, which shut ROS down, go on to call these.
    before = {each: signal.signal(each, interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        _start(arguments)
        yield
    except KeyboardInterrupt:
        pass
    except Exception:
        # A signal shuts ROS down from another thread, and the call in progress then raises.
        if not is_stopping:
            raise
    finally:
        was_signalled, is_stopping = is_stopping, True
        # That thread may also get in between this call's check and its shutdown.
        with suppress(RuntimeError):
            rclpy.try_shutdown()
        for number, handler in before.items():
            signal.signal(number, signal.SIG_IGN if was_signalled else handler)


def _start(arguments: Sequence[str]) -> None:
    try:
        rclpy.init(args=list(arguments))
    except RuntimeError as error:
        raise ValueError(f"ROS cannot start with these arguments: {error}") from error
