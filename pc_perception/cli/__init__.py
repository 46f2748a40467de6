"""The `pc-perception` program: one thin module per command.

A command imports its work inside `run`, so that `--help` is instant and needs no torch or ROS.
"""

import argparse
import gc
import signal
import sys
from collections.abc import Sequence

from pc_perception.cli import bench, convert, demo, evaluate, node, play, relabel, run, train, view
from pc_perception.ros.memory import keep_freed_memory

COMMANDS = {
    "demo": demo,
    "node": node,
    "play": play,
    "run": run,
    "convert": convert,
    "view": view,
    "train": train,
    "relabel": relabel,
    "evaluate": evaluate,
    "bench": bench,
}
STREAMING = "demo", "node", "play", "run", "bench"
WRITING = "run", "convert", "view"


def main(arguments: Sequence[str] | None = None) -> int:
    description = "Densify point clouds, and give every point a class and an object id."
    parser = argparse.ArgumentParser(prog="pc-perception", description=description)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    options = parser.parse_args(arguments)
    # Importing torch makes many objects, and a quarter of its time would go to collecting none.
    gc.set_threshold(50_000)
    if options.command in STREAMING:
        keep_freed_memory()
    if options.command in WRITING:
        # So that half-written files are cleared away, as on Ctrl-C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        COMMANDS[options.command].run(options)
    except (OSError, ValueError) as error:
        print(f"pc-perception: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("pc-perception: there is not enough memory for this input", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"pc-perception: {error}. {_how_to_get(error.name)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _how_to_get(module: str | None) -> str:
    if module == "rclpy":
        return "Source your ROS 2 installation, or run `make setup` and activate .venv."
    return (
        f"This is {sys.executable}. If the package is in a virtual environment, activate it, "
        "and build with its `python -m colcon build` so that the nodes run in it too."
    )
