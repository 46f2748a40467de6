"""Clean model-labelled scans with a segmenter, to train on them again."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="A folder in SemanticKITTI's layout.")
    parser.add_argument(
        "--out", type=Path, required=True, help="A new folder, for labels and links to the scans."
    )
    parser.add_argument(
        "--model", default="jsnet-lidar", help="A name or a path. Default: jsnet-lidar."
    )


def run(options: argparse.Namespace) -> None:
    from pc_perception.segmentation.segmenter import load_network
    from pc_perception.training.relabelling import relabel

    counts = relabel(load_network(options.model), options.data, options.out)
    told = ", ".join(f"{points:,} {fate}" for fate, points in counts.items())
    print(f"Wrote {options.out}. Points: {told}.")
