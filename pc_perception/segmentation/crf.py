"""JSIS3D's multi-value CRF: each voxel has a class and an object, and each informs the other.

Mean field keeps a distribution over both for every voxel. Object 0 is the background.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pc_perception.classes import object_labels
from pc_perception.ops.jit import inlined, kernel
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


class Terms(NamedTuple):
    """What each object asks of a voxel."""

    prior: np.ndarray
    mean: np.ndarray
    precision: np.ndarray
    coupling: np.ndarray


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

        classes = _softmax(evidence + alike @ classes + objects @ coupling.astype(np.float32))
        terms = Terms(prior, np.ascontiguousarray(mean), precision, coupling)
        chosen, instance = _choose(
            _arrays(alike), _arrays(objects), found.embedding, classes, terms
        )
        objects = csr_array(chosen, objects.shape)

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
    """The scores are bounded, so this spares the passes for their maximum that a library makes."""
    odds = np.exp(scores)
    return odds / (odds @ np.ones((odds.shape[1], 1), odds.dtype))


@kernel
def _differences(looks: np.ndarray, starts: np.ndarray, others: np.ndarray) -> np.ndarray:
    squared = np.empty(len(others), np.float32)
    for voxel in range(len(looks)):
        for link in range(starts[voxel], starts[voxel + 1]):
            squared[link] = squared_length_between(looks[voxel], looks[others[link]])
    return squared


def _arrays(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.data, matrix.indices, matrix.indptr


@kernel
def _choose(
    alike: tuple, objects: tuple, embedding: np.ndarray, classes: np.ndarray, terms: Terms
) -> tuple[tuple, np.ndarray]:
    """Each voxel weighs the objects of its neighbours: their new shares, and its likeliest."""
    (pulls, neighbours, around), (shares, ids, starts) = alike, objects
    new_shares, new_ids = np.empty(27 * len(ids), np.float32), np.empty(27 * len(ids), np.int32)
    new_starts, likeliest = np.zeros_like(starts), np.empty(len(embedding), np.int64)
    votes, options = np.zeros(len(terms.prior)), np.empty(len(terms.prior), np.uint32)
    for voxel in range(len(embedding)):
        count = 0
        for link in range(around[voxel], around[voxel + 1]):
            other = np.uint32(neighbours[link])
            for entry in range(np.uint32(starts[other]), np.uint32(starts[other + 1])):
                option = np.uint32(ids[entry])
                if votes[option] == 0:
                    options[count], count = option, count + 1
                votes[option] += pulls[np.uint32(link)] * shares[entry]
        best, first = options[0], new_starts[voxel]
        for number in range(count if count > 1 else 0):
            option = options[number]
            votes[option] += _fit(option, voxel, embedding, classes, terms)
            best = option if votes[option] > votes[best] else best
        top, end, total = votes[best], first, 0.0
        for number in range(count):
            option = options[number]
            odds, votes[option] = 1 if option == best else np.exp(votes[option] - top), 0
            if odds >= LEAST_SHARE:
                new_shares[end], new_ids[end], end, total = odds, option, end + 1, total + odds
        for entry in range(first, end):
            new_shares[entry] /= total
        likeliest[voxel], new_starts[voxel + 1] = best, end
    return (new_shares[: new_starts[-1]], new_ids[: new_starts[-1]], new_starts), likeliest


@inlined
def _fit(
    option: int, voxel: int, embedding: np.ndarray, classes: np.ndarray, terms: Terms
) -> float:
    score = terms.prior[option]
    for axis, value in enumerate(embedding[voxel]):
        score -= terms.precision[option, axis] * (value - terms.mean[option, axis]) ** 2 / 2
    for column, probability in enumerate(classes[voxel]):
        score += probability * terms.coupling[option, column]
    return score
