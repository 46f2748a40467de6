"""Densify and label one cloud file, with no ROS."""

import argparse
from pathlib import Path

from pc_perception.cli.options import add_settings, given_settings
from pc_perception.settings import STAGES, PipelineSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="A .bin, .pcd, .ply or .npy file.")
    parser.add_argument("--out", type=Path, required=True, help="A .npy file.")
    parser.add_argument("--overwrite", action="store_true", help="Replace --out if it exists.")
    parser.add_argument("--stage", choices=STAGES, default="pipeline", help="Default: pipeline.")
    parser.add_argument("--sensor", default="lidar", help="The preset: lidar, depth or a path.")
    add_settings(
        parser.add_argument_group("settings (the preset changes some of these defaults)"),
        PipelineSettings,
    )


def run(options: argparse.Namespace) -> None:
    from pc_perception.io.files import check_writable, read_cloud, write_cloud
    from pc_perception.presets import preset_settings

    check_writable(options.out)
    if options.out.exists() and not options.overwrite:
        raise FileExistsError(f"{options.out} exists; --overwrite replaces it")
    settings = preset_settings(options.sensor, **given_settings(options, PipelineSettings))
    cloud = read_cloud(options.input)

    from pc_perception.stages import load_stage

    result, _ = load_stage(options.stage, settings)(cloud)
    write_cloud(options.out, result)
    print(f"Wrote {options.out}: {len(result):,} points, from {len(cloud):,}.")
