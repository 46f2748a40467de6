"""Train a model. Run the same command again to resume."""

import argparse
from pathlib import Path

from pc_perception.cli.options import add_settings, read_settings
from pc_perception.training.settings import ObjectVariant, SegmenterVariant, TrainingSettings

DATA = {
    "upsampler": "Folders in SemanticKITTI's layout, or folders of meshes.",
    "segmenter": "Folders in SemanticKITTI's or S3DIS's layout, or of labelled PLY or PCD files "
    "with a classes.yaml.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    for name, title, variant in (
        ("upsampler", "an upsampler that trains on meshes", ObjectVariant),
        ("segmenter", "the network", SegmenterVariant),
    ):
        stage = stages.add_parser(name, help=f"From: {DATA[name]}")
        stage.add_argument("data", type=Path, nargs="+", help=DATA[name])
        stage.add_argument(
            "--out",
            type=Path,
            required=True,
            help="The folder for the model, checkpoint and curves.",
        )
        add_settings(stage, TrainingSettings)
        add_settings(stage.add_argument_group(title), variant)


def run(options: argparse.Namespace) -> None:
    import torch

    from pc_perception.io import kitti
    from pc_perception.training.loop import Task, train
    from pc_perception.training.segmenter_task import SegmenterTask
    from pc_perception.training.upsampling.object_task import ObjectTask
    from pc_perception.training.upsampling.scan_task import ScanTask

    settings = read_settings(options, TrainingSettings)
    torch.manual_seed(settings.seed)
    torch.backends.cuda.matmul.allow_tf32 = True
    if options.stage == "segmenter":
        task: Task = SegmenterTask(options.data, read_settings(options, SegmenterVariant))
    elif not kitti.find_scans(options.data[0], labelled=False):
        task = ObjectTask(options.data, read_settings(options, ObjectVariant))
    elif read_settings(options, ObjectVariant) != ObjectVariant():
        raise ValueError("only an upsampler that trains on meshes has variants")
    else:
        task = ScanTask(options.data)
    train(task, settings, options.out)
