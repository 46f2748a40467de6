"""Beside what roboticists run on a CPU today: ground removal and unlabelled clusters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pc_perception import Cloud, Pipeline, Segmenter
from pc_perception.bench.inputs import Inputs
from pc_perception.bench.settings import BenchSettings
from pc_perception.bench.timing import Table, race

BASELINE = "Patchwork++, 0.2 m voxels, DBSCAN"
# This is the headline, so it gets longer.
PATIENCE = 8


def report(inputs: Inputs, cases: Sequence[str], settings: BenchSettings) -> None:
    where = {"device": settings.device, "threads": settings.threads}
    rivals: dict[str, Callable[[Cloud], Any]] = {
        "Segmenter": Segmenter.load("jsnet-lidar", **where),
        "Pipeline": Pipeline.load("lidar", **where),
    }
    try:
        rivals[BASELINE] = _baseline()
    except ImportError as error:
        print(f"\nThere is no baseline: {error}. `pip install '.[bench]'` adds the peers.")
    seconds = race(rivals, inputs.drive, PATIENCE * settings.seconds)
    table = Table("A scan of the drive: medians.", "Call".ljust(len(BASELINE)), "ms  ", "Ratio")
    for name, taken in seconds.items():
        table.row(name, 1000 * taken, taken / seconds[BASELINE] if BASELINE in seconds else "")


def _baseline() -> Callable[[Cloud], Any]:
    import open3d
    import pypatchworkpp

    patchwork = pypatchworkpp.patchworkpp(pypatchworkpp.Parameters())

    def clusters(cloud: Cloud) -> Any:
        assert cloud.intensity is not None
        patchwork.estimateGround(np.column_stack([cloud.xyz, cloud.intensity]))
        standing = open3d.utility.Vector3dVector(patchwork.getNonground().astype(np.float64))
        return open3d.geometry.PointCloud(standing).voxel_down_sample(0.2).cluster_dbscan(0.5, 5)

    return clusters
