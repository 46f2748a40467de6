"""Measure a model on the validation part of a data set."""

import argparse
from pathlib import Path

from pc_perception.cli.options import add_settings, read_settings
from pc_perception.settings import SegmenterSettings, UpsamplerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    upsampler = stages.add_parser(
        "upsampler", help="Beam recovery on scans; CD, HD, P2F and uniformity on meshes."
    )
    segmenter = stages.add_parser("segmenter", help="IoU, panoptic quality and object measures.")
    for stage, model, settings in (
        (upsampler, "pugan-scan for scans, and pugan-object for meshes", UpsamplerSettings),
        (segmenter, "jsnet-lidar", SegmenterSettings),
    ):
        stage.add_argument(
            "data",
            type=Path,
            help="Its sequence 08, Area 5, or test or validation folder; with none, all of it.",
        )
        stage.add_argument("--model", help=f"A name or a path. Default: {model}.")
        stage.add_argument("--frames", type=int, nargs="+", default=(), help="Only these scans.")
        add_settings(stage, settings)
    segmenter.add_argument(
        "--beams", type=int, choices=[64, 32, 16], default=64, help="Thin KITTI's rings to this."
    )
    segmenter.add_argument(
        "--out", type=Path, help="Write .label files to this folder, for SemanticKITTI's scorer."
    )
    tracker = stages.add_parser("tracker", help="Id changes and velocities of cars and people.")
    tracker.add_argument("data", type=Path, help="SemanticKITTI, one sequence, or a raw drive.")
    tracker.add_argument("--boxes", type=Path, help="KITTI's tracking labels for the raw drive.")
    tracker.add_argument("--model", default="jsnet-lidar", help="Default: jsnet-lidar.")
    add_settings(tracker, SegmenterSettings)


def run(options: argparse.Namespace) -> None:
    by_stage = {
        "upsampler": _evaluate_upsampler,
        "segmenter": _evaluate_segmenter,
        "tracker": _evaluate_tracker,
    }
    by_stage[options.stage](options)


def _evaluate_upsampler(options: argparse.Namespace) -> None:
    from pc_perception import Upsampler
    from pc_perception.io import kitti
    from pc_perception.training.upsampling.evaluation import score_scans, score_shapes

    settings = read_settings(options, UpsamplerSettings)
    if kitti.find_scans(options.data, labelled=False):
        upsampler = Upsampler(options.model or "pugan-scan", settings)
        _print_table("", score_scans(upsampler, options.data, options.frames))
        return
    upsampler = Upsampler(options.model or "pugan-object", settings)
    for inputs in "uniform", "random":
        _print_table(f"{inputs} input", score_shapes(upsampler, options.data, inputs))


def _print_table(title: str, scores: dict[str, dict[str, float]]) -> None:
    print(f"{title:<16}" + "".join(f"{method:>15}" for method in scores))
    for name in scores["model"]:
        print(f"{name:<16}" + "".join(f"{each[name]:15.3f}" for each in scores.values()))


def _evaluate_segmenter(options: argparse.Namespace) -> None:
    from pc_perception import Segmenter
    from pc_perception.training.evaluation import score_segmenter

    settings = read_settings(options, SegmenterSettings)
    segmenter = Segmenter.load(options.model or "jsnet-lidar", **vars(settings))
    score = score_segmenter(segmenter, options.data, options.frames, options.beams, options.out)
    if options.out and not score.confusion.any():
        print(f"Wrote {options.out}. The scans have no truth to score against.")
        return
    rows, details = score.per_class(), ("SQ", "RQ", "Cov", "WCov", "Prec", "Rec")
    width = max(16, *(len(name) + 1 for name in rows))
    print(f"{'class':<{width}}{'IoU':>8}{'PQ':>8}{'points':>12}", *(f"{d:>6}" for d in details))
    for name, row in rows.items():
        cells = (f"{row[detail]:6.1f}" for detail in details if detail in row)
        print(f"{name:<{width}}{row['IoU']:8.1f}{row['PQ']:8.1f}{row['points']:12,}", *cells)
    print()
    for name, value in score.summary().items():
        print(f"{name:<{width}}{value:8.1f}")


def _evaluate_tracker(options: argparse.Namespace) -> None:
    from pc_perception import Segmenter
    from pc_perception.training.tracking_evaluation import score_tracker

    segmenter = Segmenter.load(options.model, **vars(read_settings(options, SegmenterSettings)))
    for name, value in score_tracker(segmenter, options.data, options.boxes).items():
        print(f"{name:<32}{round(value, 2):8g}")
