"""Clouds as rows of named fields, which is how PointCloud2, PCD and NPY hold them."""

from collections.abc import Collection

import numpy as np

from pc_perception.cloud import Cloud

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
# In metres. Farther out than any map's coordinates go, a value is a driver's mark for no return.
LARGEST_ROUNDING, FARTHEST_PLACE = 1e-3, 1e8


def as_records(fields: dict[str, np.ndarray]) -> np.ndarray:
    layout = np.dtype([(name, column.dtype) for name, column in fields.items()])
    return np.rec.fromarrays(list(fields.values()), layout)


def from_records(records: np.ndarray) -> Cloud:
    names = records.dtype.names or ()
    if missing := [axis for axis in "xyz" if axis not in names]:
        raise ValueError(f"the cloud has no field {' or '.join(missing)}")
    records = records.reshape(-1)

    def first_of(candidates: Collection[str]) -> np.ndarray | None:
        return next((records[name] for name in candidates if name in names), None)

    with np.errstate(over="ignore", invalid="ignore"):
        return Cloud(
            _in_float32(np.column_stack([records[axis] for axis in "xyz"])),
            intensity=first_of(INTENSITY_NAMES),
            rgb=_colour(records, first_of(COLOUR_NAMES)),
            **{name: first_of([name]) for name in (*RESULT_NAMES, "generated")},
        )


def to_records(cloud: Cloud, packed_colour: np.ndarray | None = None) -> np.ndarray:
    """Every field that the cloud has, aligned, with `rgb` packed as PCL and RViz expect it.

    `packed_colour` takes the place of the cloud's own.
    """
    if packed_colour is None and cloud.rgb is not None:
        packed_colour = pack_colour(cloud.rgb)
    fields = (
        dict(zip("xyz", cloud.xyz.T, strict=True))
        | vars(cloud)
        | {"xyz": None, "rgb": packed_colour}
    )
    columns = {name: column for name, column in fields.items() if column is not None}
    if cloud.generated is not None:
        columns["generated"] = cloud.generated.view(np.uint8)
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


def _in_float32(xyz: np.ndarray) -> np.ndarray:
    rounded = xyz.astype(np.float32, copy=False)
    if rounded is not xyz:
        far = xyz[np.abs(rounded - xyz) > LARGEST_ROUNDING]
        if len(far := far[np.abs(far) < FARTHEST_PLACE]):
            raise ValueError(
                f"the cloud lies too far out for float32, which would round {far[0]:.3f}: "
                "subtract its centre first"
            )
    return rounded


def _colour(records: np.ndarray, packed: np.ndarray | None) -> np.ndarray | None:
    for names in CHANNEL_NAMES:
        if set(names) <= set(records.dtype.names or ()):
            return _in_bytes(np.column_stack([records[name] for name in names]))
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
