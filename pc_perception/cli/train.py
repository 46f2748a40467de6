"""Train a model. Run the same command again to resume."""

import argparse
from pathlib import Path

from pc_perception.cli.options import add_settings, read_settings
from pc_perception.training.settings import ObjectVariant, TrainingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stage", choices=["upsampler", "segmenter"])
    parser.add_argument(
        "data",
        type=Path,
        nargs="+",
        help="Folders in SemanticKITTI's or S3DIS's layout, or folders of meshes.",
    )
    parser.add_argument(
        "--out", type=Path, required=True, help="The folder for the model, checkpoint and curves."
    )
    add_settings(parser, TrainingSettings)
    add_settings(parser.add_argument_group("an upsampler that trains on meshes"), ObjectVariant)


def run(options: argparse.Namespace) -> None:
    import torch

    from pc_perception.io import kitti
    from pc_perception.training.loop import Task, train
    from pc_perception.training.segmenter_task import SegmenterTask
    from pc_perception.training.upsampling.object_task import ObjectTask
    from pc_perception.training.upsampling.scan_task import ScanTask

    settings = read_settings(options, TrainingSettings)
    variant = read_settings(options, ObjectVariant)
    torch.manual_seed(settings.seed)
    torch.backends.cuda.matmul.allow_tf32 = True
    if options.stage == "upsampler" and not kitti.find_scans(options.data[0], labelled=False):
        task: Task = ObjectTask(options.data, variant)
    elif variant != ObjectVariant():
        raise ValueError("only an upsampler that trains on meshes has variants")
    else:
        task = (ScanTask if options.stage == "upsampler" else SegmenterTask)(options.data)
    print(f"Wrote {train(task, settings, options.out)}")
