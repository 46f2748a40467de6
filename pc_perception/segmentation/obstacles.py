"""The points of a labelled cloud that a robot must not drive into."""

from collections.abc import Sequence

import numpy as np

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.settings import ObstacleSettings


def find_obstacles(
    cloud: Cloud, classes: Sequence[PointClass], settings: ObstacleSettings
) -> Cloud:
    """Every measured point, but for those that are surely of a free class."""
    assert cloud.label is not None and cloud.confidence is not None
    is_free = np.array([each.name in settings.free_classes for each in classes]).take(cloud.label)
    stays = ~(is_free & (cloud.confidence >= settings.free_confidence))
    if cloud.generated is not None:
        stays &= ~cloud.generated
    return Cloud(cloud.xyz)[stays].returns()


def check_free_classes(settings: ObstacleSettings, classes: Sequence[PointClass]) -> None:
    """The default names those of all shipped models, so they may be absent."""
    names = [each.name for each in classes]
    if unknown := set(settings.free_classes) - {*names, *ObstacleSettings().free_classes}:
        raise ValueError(f"free_classes has {min(unknown)!r}; the model has {', '.join(names[1:])}")
