"""Messages about classes and objects."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from pc_perception.classes import PointClass
from pc_perception.segmentation.boxes import Box


def _import_own_messages() -> Any:
    """None unless they are built. In a checkout, their source folder imports as an empty module."""
    try:
        module = import_module("pc_perception_msgs.msg")
    except ImportError:
        return None
    return module if hasattr(module, "InstanceArray") else None


own_messages = _import_own_messages()
# RViz warns about a cube with no thickness.
THINNEST_MARKER = 0.05
Velocities = Mapping[int, np.ndarray]


def class_list(classes: Sequence[PointClass]) -> Any:
    entries = [
        own_messages.PointClass(id=label, name=name, color=_colour(colour), is_object=is_object)
        for label, (name, colour, is_object) in enumerate(classes)
    ]
    return own_messages.PointClassArray(classes=entries)


def instance_list(
    boxes: Sequence[Box], velocities: Velocities, classes: Sequence[PointClass], header: Header
) -> Any:
    entries = [
        own_messages.Instance(
            id=box.instance,
            label=box.label,
            class_name=classes[box.label].name,
            score=box.score,
            pose=_pose(box),
            size=Vector3(**_named(box.size)),
            point_count=box.point_count,
            has_velocity=box.instance in velocities,
            velocity=Vector3(**_named(velocities.get(box.instance, ()))),
        )
        for box in boxes
    ]
    return own_messages.InstanceArray(header=header, instances=entries)


def markers(
    boxes: Sequence[Box], velocities: Velocities, classes: Sequence[PointClass], header: Header
) -> MarkerArray:
    """One that clears the frame before, a cube for each object, an arrow for each that moves."""
    cubes = [
        Marker(
            header=header,
            ns=classes[box.label].name,
            id=box.instance,
            type=Marker.CUBE,
            pose=_pose(box),
            scale=Vector3(**_named([max(side, THINNEST_MARKER) for side in box.size])),
            color=_colour(classes[box.label].colour, opacity=0.35),
        )
        for box in boxes
    ]
    arrows = [
        Marker(
            header=header,
            ns="velocity",
            id=box.instance,
            type=Marker.ARROW,
            points=[Point(**_named(box.centre + seconds * velocity)) for seconds in (0, 1)],
            scale=Vector3(x=0.15, y=0.4),
            color=_colour(classes[box.label].colour),
        )
        for box in boxes
        if (velocity := velocities.get(box.instance)) is not None and velocity.any()
    ]
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *cubes, *arrows])


def _pose(box: Box) -> Pose:
    orientation = Quaternion(**_named(box.orientation))
    return Pose(position=Point(**_named(box.centre)), orientation=orientation)


def _named(values: Iterable[float]) -> dict[str, float]:
    return dict(zip("xyzw", map(float, values), strict=False))


def _colour(colour: Sequence[int], opacity: float = 1.0) -> ColorRGBA:
    red, green, blue = (channel / 255 for channel in colour)
    return ColorRGBA(r=red, g=green, b=blue, a=opacity)
