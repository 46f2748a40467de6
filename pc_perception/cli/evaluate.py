"""Measure a model on the validation part of a data set."""

import argparse
from pathlib import Path

from pc_perception.cli.options import add_settings, read_settings
from pc_perception.settings import SegmenterSettings, UpsamplerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    upsampler = stages.add_parser("upsampler", help="Beam recovery.")
    segmenter = stages.add_parser("segmenter", help="IoU and panoptic quality.")
    for stage, model, settings in (
        (upsampler, "pugan-scan", UpsamplerSettings),
        (segmenter, "jsnet-lidar", SegmenterSettings),
    ):
        stage.add_argument(
            "data", type=Path, help="Sequence 08 or Area 5 of it if there is one, else all of it."
        )
        stage.add_argument("--model", default=model, help=f"A name or a path. Default: {model}.")
        stage.add_argument("--frames", type=int, nargs="+", default=(), help="Only these scans.")
        add_settings(stage, settings)
    segmenter.add_argument(
        "--beams", type=int, choices=[64, 32, 16], default=64, help="Thin KITTI's rings to this."
    )


def run(options: argparse.Namespace) -> None:
    from pc_perception import Segmenter, Upsampler
    from pc_perception.training.evaluation import score_segmenter, score_upsampler

    if options.stage == "upsampler":
        upsampler = Upsampler.load(options.model, **vars(read_settings(options, UpsamplerSettings)))
        for name, value in score_upsampler(upsampler, options.data, options.frames).items():
            print(f"{name:<16}{value:8.3f}")
        return

    segmenter = Segmenter.load(options.model, **vars(read_settings(options, SegmenterSettings)))
    score = score_segmenter(segmenter, options.data, options.frames, options.beams)
    print(f"{'class':<16}{'IoU':>8}{'PQ':>8}{'points':>12}")
    for name, row in score.per_class().items():
        print(f"{name:<16}{row['IoU']:8.1f}{row['PQ']:8.1f}{row['points']:12,}")
    print()
    for name, value in score.summary().items():
        print(f"{name:<16}{value:8.1f}")
