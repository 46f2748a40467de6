"""Triangle meshes, which PU-GAN for objects is trained and measured on."""

from pathlib import Path

import numpy as np
import trimesh

SUFFIXES = ".off", ".obj", ".ply", ".stl", ".glb"


def find_meshes(folder: Path) -> list[Path]:
    """In `folder` and below. It is searched when it holds no scans, so the error names both."""
    if paths := sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in SUFFIXES):
        return paths
    raise FileNotFoundError(
        f"{folder} has no scans in KITTI's layout, and no meshes ({', '.join(SUFFIXES)})"
    )


def read_mesh(path: Path) -> trimesh.Trimesh:
    try:
        mesh = trimesh.load_mesh(path, skip_materials=True)
        area = mesh.area
    # Each of trimesh's parsers fails in its own way.
    except Exception as error:
        raise ValueError(f"cannot read {path} as a mesh: {error}") from error
    if not area > 0:
        raise ValueError(f"{path} has no triangles")
    return mesh


def stored_sampling(mesh: Path, kind: str) -> np.ndarray | None:
    """The points of `kind/NAME.xyz`, beside the folder of mesh NAME, if that file exists."""
    path = mesh.absolute().parents[1] / kind / f"{mesh.stem}.xyz"
    if not path.exists():
        return None
    try:
        xyz = np.loadtxt(path, ndmin=2, usecols=range(3), encoding="utf-8-sig")
    except ValueError as error:
        raise ValueError(f"{path} is not rows of x y z: {error}") from error
    if len(xyz) == 0 or not np.isfinite(xyz).all():
        raise ValueError(f"{path} is empty, or has values that are not finite")
    return xyz
