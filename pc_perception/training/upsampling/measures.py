"""How good an upsampled cloud is. docs/benchmarks.md defines each measure."""

import numpy as np
import torch
import trimesh
from scipy.spatial import KDTree

from pc_perception.training.upsampling.losses import unevenness
from pc_perception.upsampling.objects.neighbourhoods import unit_ball

NEAR, STRAY = 0.1, 0.5
DISCS, DISC_SHARE, FEWEST_IN_DISC = 1000, 0.008, 5


def beam_recovery(kept: np.ndarray, generated: np.ndarray, dropped: np.ndarray) -> dict[str, float]:
    """How well the `generated` points restore those that were `dropped` from a scan."""
    if len(generated) == 0:
        raise ValueError("the upsampler generated no points, so there is nothing to measure")
    to_full = KDTree(np.concatenate([kept, dropped])).query(generated)[0]
    to_output = KDTree(np.concatenate([kept, generated])).query(dropped)[0]
    precision, recall = (to_full <= NEAR).mean(), (to_output <= NEAR).mean()
    return {
        "precision": precision,
        "recall": recall,
        "F": 2 * precision * recall / max(precision + recall, 1e-12),
        "Chamfer (m)": to_full.mean() + to_output.mean(),
        "stray (%)": 100 * (to_full > STRAY).mean(),
    }


def shape_errors(xyz: np.ndarray, truth: np.ndarray, mesh: trimesh.Trimesh) -> dict[str, float]:
    """PU-GAN's measures, in units of 0.001."""
    ours, theirs = _normalised(xyz), _normalised(truth)
    there, back = KDTree(theirs).query(ours)[0] ** 2, KDTree(ours).query(theirs)[0] ** 2
    on_mesh, to_mesh, _ = trimesh.proximity.closest_point(mesh, xyz)
    return {
        "CD": 1000 * (there.mean() + back.mean()),
        "HD": 1000 * (there.max() + back.max()),
        "P2F": 1000 * to_mesh.mean(),
        "uniformity": 1000 * _uniformity(on_mesh, mesh),
    }


def _normalised(xyz: np.ndarray) -> np.ndarray:
    centre, radius = unit_ball(xyz)
    return (xyz - centre) / radius


def _uniformity(xyz: np.ndarray, mesh: trimesh.Trimesh) -> float:
    """Balls stand in for geodesic discs, so both sides of a thin part count in one."""
    seeds = trimesh.sample.sample_surface(mesh, DISCS, seed=0)[0]
    points, centres = (torch.tensor(each - mesh.centroid).float()[None] for each in (xyz, seeds))
    radius = np.sqrt(DISC_SHARE * mesh.area / np.pi)
    uneven, count = unevenness(points, centres, radius, DISC_SHARE * len(xyz), slots=len(xyz))
    return float(uneven[count >= FEWEST_IN_DISC].mean())
