"""Every setting, declared once. Keyword arguments, ROS parameters and options come from here."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar, get_args, get_type_hints

Vector = tuple[float, float, float]
Names = tuple[str, ...]
METHODS = "jsnet", "jsis3d"
STAGES = "pipeline", "upsample", "segment"


def setting(
    default: Any,
    description: str,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
) -> Any:
    metadata = {"description": description, "limits": limits, "choices": choices}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """Checks the type and range of each field that a subclass declares with `setting`."""

    def __post_init__(self) -> None:
        for declared, kind in declared_settings(type(self)):
            value = getattr(self, declared.name)
            if value is not None or declared.default is not None:
                object.__setattr__(self, declared.name, _checked(declared, kind, value))


SomeSettings = TypeVar("SomeSettings", bound=Settings)


def declared_settings(settings: type[Settings]) -> list[tuple[Field, Any]]:
    """Each field with its type, less any `| None`."""
    hints = get_type_hints(settings)
    return [
        (each, get_args(hints[each.name])[0] if each.default is None else hints[each.name])
        for each in fields(settings)
    ]


def make_settings(settings: type[SomeSettings], values: Mapping[str, Any]) -> SomeSettings:
    """Like `settings(**values)`, but a mistyped name gets a suggestion."""
    known = [declared.name for declared in fields(settings)]
    for name in values:
        if name not in known:
            likeliest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise ValueError(f"there is no setting {name!r}; did you mean {likeliest!r}?")
    return settings(**values)


def _checked(declared: Field, kind: Any, value: Any) -> Any:
    name, limits, choices = declared.name, declared.metadata["limits"], declared.metadata["choices"]
    converted: Any
    try:
        if kind == Vector:
            x, y, z = map(float, value)
            converted, faithful = (x, y, z), math.isfinite(x + y + z)
        elif kind == Names:
            parts = value.split(",") if isinstance(value, str) else value
            converted, faithful = tuple(filter(None, map(str.strip, parts))), True
        else:
            converted = kind(value)
            # YAML reads 5e1 as text, so text may stand for a number.
            faithful = converted == value or (kind is not bool and isinstance(value, str))
    except (TypeError, ValueError, OverflowError):
        faithful = False
    if not faithful:
        expected = {Vector: "three numbers", Names: "a list of names"}.get(kind)
        raise ValueError(f"{name} must be {expected or f'of type {kind.__name__}'}, not {value!r}")
    if limits and not limits[0] <= converted <= limits[1]:
        raise ValueError(f"{name} must be from {limits[0]} to {limits[1]}, not {value}")
    if choices and converted not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return converted


@dataclass(frozen=True)
class MountingSettings(Settings):
    up: Vector | None = setting(
        None, "Which way is up, in the cloud's frame. Unset: from a fit of the ground."
    )
    sensor_height: float | None = setting(
        None, "Metres from the ground to the sensor. Unset: from a fit of the ground.", (0, 1000)
    )
    sensor_origin: Vector | None = setting(
        None, "Where the sensor is, in the cloud's frame. Unset: from the cloud."
    )
    intensity_scale: float | None = setting(
        None, "The intensity of a white surface. Unset: from the cloud.", (1e-9, 1e9)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.up is not None and not any(self.up):
            raise ValueError("up must be a direction, not all zeros")


@dataclass(frozen=True)
class DeviceSettings(Settings):
    device: str = setting("cpu", "Where the models run: cpu, cuda or cuda:N.")
    threads: int | None = setting(
        None, "The most cores that it keeps busy. Unset: all, up to 4.", (1, 64)
    )


@dataclass(frozen=True)
class StageSettings(DeviceSettings, MountingSettings):
    max_range: float = setting(
        250.0, "Points farther from the sensor, in metres, pass through unlabelled.", (0.1, 1000)
    )


@dataclass(frozen=True)
class UpsamplerSettings(StageSettings):
    ratio: int = setting(4, "The output has at most this many times the input's points.", (1, 16))
    min_spacing: float = setting(
        0.08, "Gaps narrower than this, in metres, are dense enough and stay as they are.", (0, 10)
    )
    min_confidence: float = setting(
        0.5, "A generated point less likely than this to lie on a surface is dropped.", (0, 1)
    )


@dataclass(frozen=True)
class SegmenterSettings(StageSettings):
    min_object_points: int = setting(
        5, "An object of fewer points keeps its class but gets no id.", (1, 1_000_000)
    )
    crf: bool | None = setting(
        None, "Refine classes and objects with MV-CRF. Unset: as the model recommends."
    )


@dataclass(frozen=True)
class PipelineSettings(SegmenterSettings, UpsamplerSettings):
    upsampler: str = setting("pugan-scan", "The upsampling model: a shipped name or a path.")
    model: str = setting("jsnet-lidar", "The segmentation model: a shipped name or a path.")


@dataclass(frozen=True)
class ObstacleSettings(Settings):
    free_classes: Names = setting(
        ("road", "parking", "sidewalk", "other-ground", "terrain", "ground", "floor", "ceiling"),
        "The classes that are no obstacle.",
    )
    free_confidence: float = setting(
        0.6, "A point of such a class with less confidence is an obstacle all the same.", (0, 1)
    )


@dataclass(frozen=True)
class PublishingSettings(Settings):
    topic: str = setting("/points", "The topic of the clouds.")
    frame: str = setting("", "Their frame id. Empty: a bag's own, or velodyne.")
    fixed_frame: str = setting("odom", "The TF frame of a drive's poses. Empty: leave them out.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_topic_name("topic", self.topic)


def check_topic_name(setting_name: str, topic: str) -> None:
    if not re.fullmatch(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
        raise ValueError(f"{setting_name} must be a ROS name such as /points, not {topic!r}")
