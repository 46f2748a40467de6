"""Time every model through the API, the command line and a live topic, beside its peers."""

import argparse
from pathlib import Path

from pc_perception.bench.settings import CASES, PARTS, BenchSettings
from pc_perception.cli.options import add_settings, read_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "drive", type=Path, nargs="?", help="A KITTI drive. Default: a simulated one."
    )
    parser.add_argument(
        "--depth", type=Path, help="A depth camera's cloud. Default: a simulated one."
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="Default: all.")
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, default=list(CASES), help="Default: all."
    )
    add_settings(parser, BenchSettings)


def run(options: argparse.Namespace) -> None:
    from importlib import import_module

    from pc_perception.bench.inputs import make_inputs
    from pc_perception.bench.machine import describe_machine

    settings = read_settings(options, BenchSettings)
    inputs = make_inputs(options.drive, options.depth, settings)
    print(describe_machine(settings), flush=True)
    for part in options.parts:
        import_module(f"pc_perception.bench.{part}").report(inputs, options.cases, settings)
