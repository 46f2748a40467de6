"""From clusters to objects: pieces of one thing are joined, and scraps get no id."""

import numpy as np

from pc_perception.ops.voxels import sum_by_group
from pc_perception.segmentation.network import Labelling, NetworkConfig
from pc_perception.segmentation.pyramid import Pyramid

# From one voxel to the next, the embedding jumps by more than this between two objects.
SEAM = 0.6
LEAST_SEAM_LINKS = 20


def joined_pieces(found: Labelling, pyramid: Pyramid, config: NetworkConfig) -> Labelling:
    """Join touching clusters of one class that show no seam, or differ little for their size.

    No one bandwidth suits both a chair and a wall, whose centre is much harder to point at.
    """
    graph, label, instance = pyramid.levels[0].graph().tocoo(), found.label, found.instance
    first, second, count = instance.take(graph.row), instance.take(graph.col), instance.max() + 1
    border = np.flatnonzero((first > 0) & (first < second))
    border = border[label[graph.row[border]] == label[graph.col[border]]]
    pairs, pair_of, lengths = np.unique(
        first[border] * count + second[border], return_inverse=True, return_counts=True
    )
    first, second = np.divmod(pairs, count)
    jumps = found.embedding[graph.row[border]] - found.embedding[graph.col[border]]
    mean_jump = np.bincount(pair_of, np.linalg.norm(jumps, axis=1), len(pairs)) / lengths
    seamless = (mean_jump < SEAM) & (lengths >= LEAST_SEAM_LINKS)

    xyz = pyramid.centres.numpy().astype(np.float64) / config.embedding_unit
    moments = np.column_stack([np.ones(len(xyz)), xyz, xyz**2, found.embedding])
    sums, owner = sum_by_group(moments, instance, count), np.arange(count)
    while len(first):
        a, b = sums[first], sums[second]
        union = (a + b) / (a + b)[:, :1]
        radius = np.sqrt((union[:, 4:7] - union[:, 1:4] ** 2).sum(axis=1) + 1e-6)
        apart = np.linalg.norm(a[:, 7:] / a[:, :1] - b[:, 7:] / b[:, :1], axis=1) / radius
        apart[seamless] = 0
        if apart.min() > config.joining:
            break
        kept, absorbed = first[apart.argmin()], second[apart.argmin()]
        sums[kept] += sums[absorbed]
        owner[owner == absorbed] = kept
        first, second = owner[first], owner[second]
        first, second, seamless = (each[first != second] for each in (first, second, seamless))
    return found._replace(instance=owner[instance])


def numbered_objects(
    found: Labelling, points: np.ndarray, least_points: int, config: NetworkConfig
) -> Labelling:
    """The clusters that are large and sure enough, numbered from 1."""
    voxels = np.bincount(found.instance)
    keeps = np.bincount(found.instance, points) >= least_points
    keeps &= voxels >= config.least_voxels
    if config.least_confidence:
        keeps &= np.bincount(found.instance, found.confidence()) >= config.least_confidence * voxels
    keeps[0] = False
    return found._replace(instance=(np.cumsum(keeps) * keeps)[found.instance])
