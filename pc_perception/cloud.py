"""Cloud, the one type that passes between the parts of the package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

DTYPES = {
    "xyz": np.float32,
    "intensity": np.float32,
    "rgb": np.uint8,
    "generated": np.bool_,
    "label": np.uint32,
    "instance": np.uint32,
    "confidence": np.float32,
}
# In metres: where float32 begins to round by over a millimetre, and where maps end.
FAR, BEYOND_ANY_MAP = 2**15, 1e8


@dataclass(frozen=True, eq=False)
class Cloud:
    """N points and what is known about each. Every field but `xyz` may be None."""

    xyz: np.ndarray
    """N×3, in metres."""
    intensity: np.ndarray | None = None
    """On the sensor's own scale."""
    rgb: np.ndarray | None = None
    """N×3, 0 to 255."""
    generated: np.ndarray | None = None
    """True where the upsampler made the point, False where the sensor measured it."""
    label: np.ndarray | None = None
    """An index into the segmenter's classes; 0 is unlabelled."""
    instance: np.ndarray | None = None
    """The object that the point belongs to; 0 is none."""
    confidence: np.ndarray | None = None
    """The network's probability for `label`."""

    def __post_init__(self) -> None:
        if np.ndim(self.xyz) != 2:
            raise ValueError(f"xyz must be N×3, not of shape {np.shape(self.xyz)}")
        _check_not_far_out(np.asarray(self.xyz))
        for name, values in self.arrays().items():
            array: np.ndarray = np.ascontiguousarray(values, DTYPES[name])
            shape = (len(self), 3) if name in ("xyz", "rgb") else (len(self),)
            if array.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
            object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.xyz)

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that are present, by name."""
        return {name: array for name in DTYPES if (array := getattr(self, name)) is not None}

    def __getitem__(self, which: np.ndarray) -> Cloud:
        """The points that a boolean mask or an array of indices picks."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        return Cloud(**{name: array.take(rows, axis=0) for name, array in self.arrays().items()})

    def has_return(self) -> np.ndarray:
        """False where the sensor saw nothing: drivers write NaN, infinity or all zeros there."""
        x, y, z = np.abs(self.xyz.T, order="C")
        largest = np.maximum(np.maximum(x, y), z)
        return np.isfinite(largest) & (largest > 0)

    def is_evidence(self) -> np.ndarray:
        """The points to judge by: the measured ones, or all if an upsampler replaced them."""
        if self.generated is None or self.generated.all():
            return np.ones(len(self), bool)
        return ~self.generated

    def returns(self) -> Cloud:
        """This cloud without its no-return points."""
        real = self.has_return()
        return self if real.all() else self[real]


def _check_not_far_out(xyz: np.ndarray) -> None:
    """A cloud that is merely large, as one in millimetres is, would gain nothing from a shift."""
    if xyz.dtype == np.float32 or not (np.abs(xyz) > FAR).any():
        return
    largest = np.abs(xyz).max(axis=1)
    places = xyz[(largest > 0) & (largest < BEYOND_ANY_MAP)]
    if len(places) and np.abs(places.astype(np.float32) - places).max() > 1e-3:
        low, middle, high = np.quantile(places, [0.1, 0.5, 0.9], axis=0)
        if np.abs(middle).max() > max(FAR, 8 * (high - low).max()):
            raise ValueError(
                "the cloud lies too far out for float32, which would round it: subtract its "
                f"centre first, which is about {', '.join(f'{each:.0f}' for each in middle)}"
            )


def concatenate(clouds: Sequence[Cloud]) -> Cloud:
    """Join clouds end to end, keeping the fields that all of them have."""
    parts = [cloud.arrays() for cloud in clouds]
    shared = [name for name in DTYPES if all(name in part for part in parts)]
    return Cloud(**{name: np.concatenate([part[name] for part in parts]) for name in shared})
