"""Runs an upsampler, and the baselines, over validation scans or test meshes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh
from tqdm import tqdm

from pc_perception.cloud import Cloud
from pc_perception.io import kitti, meshes
from pc_perception.io.files import read_cloud
from pc_perception.training.evaluation import validation_scans
from pc_perception.training.upsampling import baselines
from pc_perception.training.upsampling.measures import beam_recovery, shape_errors
from pc_perception.training.upsampling.patches import poisson_disk
from pc_perception.upsampling.upsampler import Upsampler

INPUT_POINTS = 2048
OVERSAMPLING = {"uniform": 5, "random": 1, "truth": 5}

Scores = dict[str, dict[str, float]]
"""For each method, the mean of each measure."""


def score_scans(upsampler: Upsampler, data: Path, frames: Sequence[int] = ()) -> Scores:
    """Beam recovery from every `ratio`th ring, shuffled."""
    rng, ratio, scores = np.random.default_rng(0), upsampler.settings.ratio, []
    for path in tqdm(validation_scans(data, frames, labelled=False), leave=False, disable=None):
        scan = read_cloud(path).returns()
        ring = kitti.rings(scan)
        kept, dropped = rng.permutation(np.flatnonzero(ring % ratio == 0)), ring % ratio > 0
        dense = upsampler(scan[kept])
        generated = {
            "model": dense.xyz[dense.generated],
            "between rings": baselines.between_rings(scan.xyz[kept], ring[kept], ratio),
        }
        scores.append(
            {
                method: beam_recovery(scan.xyz[kept], xyz, scan.xyz[dropped])
                for method, xyz in generated.items()
            }
        )
    return _means(scores)


def score_shapes(
    upsampler: Upsampler, data: Path, inputs: str, with_baselines: bool = True
) -> Scores:
    """From "uniform" or "random" `inputs`, on the meshes of `data/test`, or else of `data`."""
    rng, ratio, scores = np.random.default_rng(0), upsampler.settings.ratio, []
    paths = meshes.find_meshes(data / "test" if (data / "test").is_dir() else data)
    for path in tqdm(paths, leave=False, disable=None):
        mesh = meshes.read_mesh(path)
        given = meshes.stored_sampling(path, inputs)
        if given is None:
            given = _sampling(mesh, INPUT_POINTS, OVERSAMPLING[inputs], rng)
        count, truth = ratio * len(given), meshes.stored_sampling(path, "truth")
        if truth is None or len(truth) != count:
            truth = _sampling(mesh, count, OVERSAMPLING["truth"], rng)
        results = {"model": upsampler(Cloud(given)).xyz}
        if with_baselines:
            results["input"], results["midpoints"] = given, baselines.midpoints(given, ratio)
            results["mesh sampling"] = _sampling(mesh, count, OVERSAMPLING["truth"], rng)
        scores.append({method: shape_errors(xyz, truth, mesh) for method, xyz in results.items()})
    return _means(scores)


def _sampling(
    mesh: trimesh.Trimesh, count: int, oversampling: int, rng: np.random.Generator
) -> np.ndarray:
    xyz = trimesh.sample.sample_surface(mesh, oversampling * count, seed=rng.integers(2**31))[0]
    return xyz[poisson_disk(xyz, count, rng, oversampling)]


def _means(scores: Sequence[Scores]) -> Scores:
    return {
        method: {name: float(np.mean([each[method][name] for each in scores])) for name in measures}
        for method, measures in scores[0].items()
    }
