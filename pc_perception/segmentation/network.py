"""What every segmentation network has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc_perception.classes import STREET_CLASSES, PointClass, object_labels
from pc_perception.cloud import Cloud
from pc_perception.model_file import Model
from pc_perception.ops.clustering import mean_shift
from pc_perception.segmentation.features import ANCESTORS
from pc_perception.segmentation.pyramid import Pyramid, build_pyramid


@dataclass
class NetworkConfig:
    classes: Sequence[PointClass] = STREET_CLASSES
    voxel_size: float = 0.2
    use_colour: bool = False
    """Read `rgb` in place of `intensity`."""
    embedding_unit: float = 0.5
    """Metres per unit of the embedding."""
    bandwidth: float = 1.5
    """Of the mean shift, in embedding units."""
    crf: bool = False
    """Refine with MV-CRF, unless the user says otherwise."""
    joining: float = 0
    """Touching clusters are one object if their embeddings lie within this share of its radius."""
    least_voxels: int = 0
    least_confidence: float = 0
    """A smaller or less certain cluster gets no id."""

    def __post_init__(self) -> None:
        # JSON, in which a model file keeps this, gives lists back.
        self.classes = tuple(
            PointClass(name, (red, green, blue), is_object)
            for name, (red, green, blue), is_object in self.classes
        )

    @property
    def levels(self) -> int:
        return ANCESTORS

    def voxelise(self, scenes: Sequence[Cloud], device: str = "cpu") -> tuple[Pyramid, np.ndarray]:
        """The pyramid on that device, and the voxel of each point."""
        pyramid, voxel_of = build_pyramid(
            scenes, self.voxel_size, self.levels, self.use_colour, device
        )
        return pyramid, voxel_of.cpu().numpy()


class Prediction(NamedTuple):
    logits: Tensor
    """Column c is label c + 1: the network never says "unlabelled"."""
    embedding: Tensor


class Labelling(NamedTuple):
    """A row for each voxel."""

    probability: np.ndarray
    embedding: np.ndarray
    label: np.ndarray
    instance: np.ndarray

    def confidence(self) -> np.ndarray:
        return self.probability[np.arange(len(self.label)), self.label - 1]


class Network(Model, ABC):
    config: NetworkConfig

    @abstractmethod
    def label(self, pyramid: Pyramid, points: np.ndarray) -> Labelling:
        """One scene, whose voxels each hold that many `points`."""

    def find_objects(self, label: Tensor, embedding: Tensor, points: np.ndarray) -> np.ndarray:
        """Cluster the voxels of each object class, and number the clusters from 1."""
        is_object = torch.from_numpy(object_labels(self.config.classes)).to(label.device)
        members = is_object.index_select(0, label).nonzero()[:, 0]
        rows, bandwidth = members.cpu().numpy(), self.config.bandwidth
        # One more axis sets the classes out of each other's reach.
        places = torch.column_stack([embedding[members], 2 * bandwidth * label[members]])
        weights = torch.from_numpy(points.take(rows)).to(label.device)
        instance = np.zeros(len(label), np.int64)
        instance[rows] = 1 + mean_shift(places, bandwidth, weights).cpu().numpy()
        return instance
