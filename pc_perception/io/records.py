"""Clouds as rows of named fields, which is how PointCloud2, PCD and NPY hold them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pc_perception.classes import INSTANCE_PALETTE, PointClass, instance_shade, palette
from pc_perception.cloud import DTYPES, Cloud

INTENSITY_NAMES = (
    "intensity",
    "i",
    "intensities",
    "reflectivity",
    "reflectance",
    "remission",
    "signal",
)
COLOUR_NAMES = "rgb", "rgba"
CHANNEL_NAMES = ("red", "green", "blue"), ("r", "g", "b")
RESULT_NAMES = "label", "instance", "confidence"
KNOWN_NAMES = {*"xyz", *INTENSITY_NAMES, *COLOUR_NAMES, *RESULT_NAMES, "generated"}
KNOWN_NAMES.update(*CHANNEL_NAMES)
# What labelling tools and ParaView call our fields.
SYNONYMS = {"class": "label", "classification": "label", "semantic": "label", "object": "instance"}
SYNONYMS |= {"points:0": "x", "points:1": "y", "points:2": "z"}


def as_records(fields: dict[str, np.ndarray]) -> np.ndarray:
    layout = np.dtype([(name, column.dtype) for name, column in fields.items()])
    return np.rec.fromarrays(list(fields.values()), layout)


def from_records(records: np.ndarray) -> Cloud:
    records = records.reshape(-1)
    return from_columns({name: records[name] for name in records.dtype.names or ()})


def from_columns(columns: Mapping[str, np.ndarray]) -> Cloud:
    if missing := [axis for axis in "xyz" if axis not in columns]:
        raise ValueError(f"the cloud has no field {' or '.join(missing)}")

    def first_of(candidates: Collection[str]) -> np.ndarray | None:
        return next((columns[name] for name in candidates if name in columns), None)

    with np.errstate(over="ignore", invalid="ignore"):
        return Cloud(
            np.column_stack([columns[axis] for axis in "xyz"]),
            intensity=first_of(INTENSITY_NAMES),
            rgb=_colour(columns, first_of(COLOUR_NAMES)),
            **{name: columns.get(name) for name in (*RESULT_NAMES, "generated")},
        )


def our_name(name: str) -> str:
    """What a tool or a person called a field, as we call it: `"X (m)"` is `x`."""
    name = name.strip(' "').lower()
    if re.fullmatch(r"[xyz] *[(\[_] *(mm|cm|km|in|ft|deg)[)\] ]*", name):
        raise ValueError(f"its column {name!r} must be in metres")
    name = re.sub(r"[(\[].*|_m$", "", name).strip()
    name = re.sub(r"^(scalar_|diffuse_|(point|pos|position)[._ ])", "", name)
    return SYNONYMS.get(name, name)


def name_columns(rows: np.ndarray) -> np.ndarray:
    """For rows with no header: x y z, then intensity, a colour, or both. Others are left out."""
    width, last = rows.shape[1], rows[:, -3:]
    is_bytes = np.array_equal(last, np.rint(last.clip(0, 255))) and last.max(initial=0) > 1
    names = ["x", "y", "z"]
    if width in (4, 5) or (width == 7 and is_bytes):
        names.append("intensity")
    if width in (6, 7) and is_bytes:
        names += CHANNEL_NAMES[0]
    return as_records(dict(zip(names, rows.T, strict=False)))


def to_columns(
    cloud: Cloud, by_channel: bool = False, packed_colour: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Every field that the cloud has. `packed_colour` takes the place of its own."""
    colour = {}
    if cloud.rgb is not None and by_channel:
        colour = dict(zip(CHANNEL_NAMES[0], cloud.rgb.T, strict=True))
    elif packed_colour is not None:
        colour = {"rgb": packed_colour}
    elif cloud.rgb is not None:
        colour = {"rgb": pack_colour(cloud.rgb)}
    generated = None if cloud.generated is None else cloud.generated.view(np.uint8)
    fields = dict(zip("xyz", cloud.xyz.T, strict=True)) | {"intensity": cloud.intensity} | colour
    fields |= {"generated": generated} | {name: getattr(cloud, name) for name in RESULT_NAMES}
    return {name: column for name, column in fields.items() if column is not None}


def as_labelled_topic(
    cloud: Cloud, classes: Sequence[PointClass], colour: str
) -> tuple[Cloud, np.ndarray]:
    """With every field present, so that the topic's layout never changes, and its packed colour."""
    assert cloud.label is not None and cloud.instance is not None
    if colour == "camera" and cloud.rgb is not None:
        packed = pack_colour(cloud.rgb)
    elif colour == "instance":
        packed = pack_colour(INSTANCE_PALETTE).take(instance_shade(cloud.instance))
    else:
        packed = pack_colour(palette(classes)).take(cloud.label)
    absent = {"intensity", "generated"} - cloud.arrays().keys()
    return replace(cloud, **{name: np.zeros(len(cloud), DTYPES[name]) for name in absent}), packed


def to_records(cloud: Cloud, packed_colour: np.ndarray | None = None) -> np.ndarray:
    """Every field that the cloud has, aligned, with `rgb` packed as PCL and RViz expect it.

    `packed_colour` takes the place of the cloud's own.
    """
    columns = to_columns(cloud, packed_colour=packed_colour)
    layout = np.dtype([(name, column.dtype) for name, column in columns.items()], align=True)
    records = np.empty(len(cloud), layout)
    # A block at a time, so that each row is still in the cache when its next field is written.
    for start in range(0, len(cloud), 8192):
        block = records[start : start + 8192]
        block.view(np.uint8).fill(0)
        for name, column in columns.items():
            block[name] = column[start : start + 8192]
    return records


def pack_colour(rgb: np.ndarray) -> np.ndarray:
    """The bits 0x00RRGGBB as a float32. With an alpha of 255, bright reds would be NaN."""
    packed = np.zeros((len(rgb), 4), np.uint8)
    packed[:, 2], packed[:, 1], packed[:, 0] = rgb.T
    return packed.view("<f4")[:, 0]


def _colour(columns: Mapping[str, np.ndarray], packed: np.ndarray | None) -> np.ndarray | None:
    for names in CHANNEL_NAMES:
        if set(names) <= columns.keys():
            return _in_bytes(np.column_stack([columns[name] for name in names]))
    return None if packed is None else _unpack_colour(packed)


def _in_bytes(rgb: np.ndarray) -> np.ndarray:
    brightest = np.nanmax(rgb, initial=0)
    white = 1 if rgb.dtype.kind == "f" and brightest <= 1 else 255 if brightest <= 255 else 65535
    return np.rint(rgb * (255 / white))


def _unpack_colour(packed: np.ndarray) -> np.ndarray | None:
    if packed.itemsize < 4:
        return None
    # A double holds the value of the packed float, or, from a text file, the integer itself.
    if packed.itemsize > 4:
        packed = packed.astype("u4" if (packed == np.floor(packed)).all() else "f4")
    bits = packed.view(f"{packed.dtype.byteorder}u4")
    return np.column_stack([(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)])
