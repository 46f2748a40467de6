"""JSIS3D's multi-value CRF: each voxel has a class and an object, and each informs the other.

Mean field keeps a distribution over both for every voxel. Object 0 is the background.
"""

import numpy as np
from scipy.sparse import csr_array

from pc_perception.classes import object_labels
from pc_perception.ops.jit import kernel
from pc_perception.ops.transform import squared_length_between
from pc_perception.segmentation.features import colours
from pc_perception.segmentation.network import Labelling, NetworkConfig
from pc_perception.segmentation.pyramid import Pyramid
from pc_perception.segmentation.surroundings import local_shapes

ROUNDS = 5
# How far neighbours may differ and still pull on each other. Position is in voxels.
POSITION_WIDTH, SHAPE_WIDTH, COLOUR_WIDTH = 2.0, 1.0, 0.15
# The weights of the energies.
NEIGHBOURS, COUPLING, EMBEDDING, SIZE = 0.5, 0.4, 0.3, 0.7
# What the background scores in place of an object's size and embedding.
BACKGROUND = 1.5
# Floors, so that a small or pure object does not rule everything else out.
LEAST_VARIANCE, LEAST_SHARE = 0.25, 0.01


def refined(found: Labelling, pyramid: Pyramid, config: NetworkConfig) -> Labelling:
    alike, is_object = _affinities(pyramid, config.voxel_size), object_labels(config.classes)[1:]
    classes, evidence = found.probability, np.log(found.probability + 1e-6)
    moments = np.hstack([found.embedding, found.embedding**2], dtype=np.float64)
    ones, rows = np.ones(len(classes), np.float32), np.arange(len(classes) + 1, dtype=np.int32)
    objects = csr_array((ones, found.instance.astype(np.int32), rows))
    for _ in range(ROUNDS):
        size = objects.sum(axis=0)[:, None] + 1e-6
        mean, square = np.hsplit(objects.T @ moments / size, 2)
        variance = np.maximum(square - mean**2, 0) + LEAST_VARIANCE
        prior = SIZE * np.log(size[:, 0]) - EMBEDDING * np.log(variance / LEAST_VARIANCE).sum(1) / 2
        precision = EMBEDDING / variance
        prior[0], precision[0] = BACKGROUND, 0
        # The entropy of an object's classes changes by this when it gains a voxel of each.
        histogram = np.vstack([~is_object, (objects.T @ classes / size * is_object)[1:]])
        coupling = COUPLING * np.log(histogram + LEAST_SHARE)

        classes = _softmax(evidence + alike @ classes + objects @ coupling)
        # A voxel chooses among the objects of its neighbours.
        objects = alike @ objects
        links = objects.indptr, objects.indices, objects.data
        instance = _choose(*links, found.embedding, classes, prior, mean, precision, coupling)
        objects.eliminate_zeros()

    # A voxel that holds out against its object keeps its class, so no small thing becomes floor.
    column = classes.argmax(axis=1)
    agrees = column == (objects.T @ classes * is_object).argmax(axis=1)[instance]
    return found._replace(label=column + 1, instance=instance * agrees)


def _affinities(pyramid: Pyramid, voxel_size: float) -> csr_array:
    """Between touching voxels: a Gaussian in position, surface shape and colour."""
    centres, level = pyramid.centres.numpy(), pyramid.levels[0]
    looks = np.hstack(
        [
            centres / (POSITION_WIDTH * voxel_size),
            local_shapes(centres, level)[0][:, :6] / SHAPE_WIDTH,
            colours(pyramid.features.numpy()) / COLOUR_WIDTH,
        ]
    )
    graph = level.graph()
    graph.data = NEIGHBOURS * np.exp(-_differences(looks, graph.indptr, graph.indices) / 2) + 1e-6
    return graph


def _softmax(scores: np.ndarray) -> np.ndarray:
    """The scores are bounded, so there is no need to subtract their maximum."""
    odds = np.exp(scores)
    return odds / (odds @ np.ones((odds.shape[1], 1), odds.dtype))


@kernel
def _differences(looks: np.ndarray, starts: np.ndarray, others: np.ndarray) -> np.ndarray:
    squared = np.empty(len(others), np.float32)
    for voxel in range(len(looks)):
        for link in range(starts[voxel], starts[voxel + 1]):
            squared[link] = squared_length_between(looks[voxel], looks[others[link]])
    return squared


@kernel
def _choose(
    starts: np.ndarray,
    candidates: np.ndarray,
    shares: np.ndarray,
    embedding: np.ndarray,
    classes: np.ndarray,
    prior: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    coupling: np.ndarray,
) -> np.ndarray:
    """Turn `shares` from the neighbours' votes into probabilities. Returns the likeliest."""
    likeliest = np.empty(len(embedding), np.int64)
    for voxel in range(len(embedding)):
        options, scores = (
            candidates[starts[voxel] : starts[voxel + 1]],
            shares[starts[voxel] : starts[voxel + 1]],
        )
        if len(options) == 1:
            likeliest[voxel], scores[0] = options[0], 1
            continue
        for index, option in enumerate(options):
            score = prior[option]
            for axis, value in enumerate(embedding[voxel]):
                score -= precision[option, axis] * (value - mean[option, axis]) ** 2 / 2
            for column, probability in enumerate(classes[voxel]):
                score += probability * coupling[option, column]
            scores[index] += score
        likeliest[voxel] = options[scores.argmax()]
        odds = np.exp(scores - scores.max())
        odds[odds < LEAST_SHARE] = 0
        scores[:] = odds / odds.sum()
    return likeliest
