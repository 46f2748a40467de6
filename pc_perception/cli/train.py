"""Train a model. Run the same command again to resume."""

import argparse
from pathlib import Path

from pc_perception.cli.options import add_settings, read_settings
from pc_perception.training.settings import TrainingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stage", choices=["upsampler", "segmenter"])
    parser.add_argument(
        "data", type=Path, nargs="+", help="Folders in SemanticKITTI's or S3DIS's layout."
    )
    parser.add_argument(
        "--out", type=Path, required=True, help="The folder for the model, checkpoint and curves."
    )
    add_settings(parser, TrainingSettings)


def run(options: argparse.Namespace) -> None:
    import torch

    from pc_perception.training.loop import train
    from pc_perception.training.segmenter_task import SegmenterTask
    from pc_perception.training.upsampler_task import UpsamplerTask

    settings = read_settings(options, TrainingSettings)
    torch.manual_seed(settings.seed)
    torch.backends.cuda.matmul.allow_tf32 = True
    task = (UpsamplerTask if options.stage == "upsampler" else SegmenterTask)(options.data)
    print(f"Wrote {train(task, settings, options.out)}")
