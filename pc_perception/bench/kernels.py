"""Each CPU kernel beside the libraries that do the same job."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from pc_perception import ops
from pc_perception.bench.inputs import Inputs
from pc_perception.bench.settings import BenchSettings
from pc_perception.bench.timing import Table, race
from pc_perception.ops.voxels import Links, as_graph
from pc_perception.workers import default_threads

PEERS = "fpsample", "pykdtree.kdtree", "sklearn.cluster", "sklearn.neighbors"
Rivals = dict[str, Callable[[Any], Any]]


def report(inputs: Inputs, cases: Sequence[str], settings: BenchSettings) -> None:
    peers = {name: import_module(name) for name in PEERS if find_spec(name.partition(".")[0])}
    title = "CPU kernels: medians, against the fastest peer that is installed."
    table = Table(title, "Job".ljust(44), "ms    ", "Peer".ljust(12), "Its ms", "Times faster")
    threads, scan = settings.threads or default_threads(), inputs.drive[0].returns().xyz
    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        for job, rivals in _jobs(scan[: settings.most_points], peers):
            present = {name: call for name, call in rivals.items() if _is_there(name, peers)}
            ms = {
                name: 1000 * taken
                for name, taken in race(present, [None], settings.seconds).items()
            }
            ours, best = ms.pop("ours"), min(ms, key=ms.__getitem__, default=None)
            table.row(
                job, ours, *((best.split()[0], ms[best], ms[best] / ours) if best else [""] * 3)
            )


def _is_there(rival: str, peers: dict[str, Any]) -> bool:
    library = rival.split()[0]
    return library in ("ours", "NumPy", "SciPy") or any(name.startswith(library) for name in peers)


def _jobs(scan: np.ndarray, peers: dict[str, Any]) -> Iterator[tuple[str, Rivals]]:
    rng = np.random.default_rng(0)
    yield from _searches(scan, min(4096, len(scan) // 4), 0.5, peers)
    yield from _searches(rng.random((4096, 3), np.float32), 1024, 0.1, peers)

    points = torch.from_numpy(scan)
    yield (
        f"0.2 m voxels of {len(scan):,}",
        {
            "ours": lambda _: ops.voxelise(points, 0.2),
            "NumPy": lambda _: np.unique(
                np.floor(scan / 0.2) @ [2**32, 2**16, 1], return_inverse=True
            ),
        },
    )
    keys, voxel_of = ops.voxelise(points, 0.2)
    cells = np.floor(scan / 0.2)[np.unique(voxel_of, return_index=True)[1]]
    yield (
        f"the neighbours of {len(keys):,} voxels",
        {
            "ours": lambda _: ops.neighbour_links(keys),
            "SciPy": lambda _: KDTree(cells, balanced_tree=False).query_pairs(
                1, p=np.inf, output_type="ndarray"
            ),
        },
    )
    links, features, taps = ops.neighbour_links(keys), torch.rand(len(keys), 32), torch.rand(27, 32)
    graph = as_graph(Links(*(each.numpy() for each in links)))
    yield (
        "their convolution (SciPy: an unweighted sum)",
        {
            "ours": lambda _: ops.depthwise_conv(features, taps, links, links),
            "SciPy": lambda _: graph @ features.numpy(),
        },
    )
    blobs = rng.uniform(-4, 4, (20, 5))[rng.integers(20, size=4096)] + rng.normal(0, 0.1, (4096, 5))
    yield (
        "mean shift of 4,096 × 5",
        {
            "ours": lambda _: ops.mean_shift(torch.from_numpy(blobs), 0.6),
            "sklearn": lambda _: (
                peers["sklearn.cluster"].MeanShift(bandwidth=0.6, bin_seeding=True).fit(blobs)
            ),
        },
    )
    first, second = torch.from_numpy(rng.random((2, 1, 1024, 3), np.float32))
    yield (
        "EMD of 1,024 (SciPy: exact)",
        {
            "ours": lambda _: ops.earth_movers_distance(first, second),
            "SciPy": lambda _: linear_sum_assignment(cdist(first[0], second[0])),
        },
    )


def _searches(
    xyz: np.ndarray, count: int, radius: float, peers: dict[str, Any]
) -> Iterator[tuple[str, Rivals]]:
    """Each includes building its tree."""
    few = xyz[np.linspace(0, len(xyz) - 1, count).astype(int)]
    threads = torch.get_num_threads()
    every, some = torch.from_numpy(xyz)[None], torch.from_numpy(few)[None]

    def nearest(points: np.ndarray, queries: np.ndarray, k: int) -> Rivals:
        return {
            "SciPy": lambda _: KDTree(points, balanced_tree=False).query(
                queries, k, workers=threads
            ),
            "pykdtree": lambda _: peers["pykdtree.kdtree"].KDTree(points).query(queries, k),
            "sklearn": lambda _: peers["sklearn.neighbors"].KDTree(points).query(queries, k),
        }

    def buckets(height: int) -> Callable[[Any], Any]:
        return lambda _: peers["fpsample"].bucket_fps_kdline_sampling(xyz, count, h=height)

    yield (
        f"the {count:,} farthest of {len(xyz):,}",
        {
            "ours": lambda _: ops.furthest_point_sample(every, count),
            **{f"fpsample {height}": buckets(height) for height in (5, 7, 9)},
        },
    )
    yield (
        f"the 16 nearest to each of {len(xyz):,}",
        {
            "ours": lambda _: ops.knn(16, every, every),
            **nearest(xyz, xyz, 16),
        },
    )
    yield (
        f"the 3 nearest of {count:,} to each of {len(xyz):,}",
        {
            "ours": lambda _: ops.three_nn(every, some),
            **nearest(few, xyz, 3),
        },
    )
    yield (
        f"{count:,} balls of 32 in {len(xyz):,}",
        {
            "ours": lambda _: ops.ball_query(radius, 32, every, some),
            "SciPy": lambda _: KDTree(xyz, balanced_tree=False).query_ball_point(
                few, radius, return_sorted=True, workers=threads
            ),
            "sklearn": lambda _: peers["sklearn.neighbors"].KDTree(xyz).query_radius(few, radius),
        },
    )
