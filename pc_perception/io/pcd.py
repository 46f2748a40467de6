"""PCL's PCD format, in all three encodings."""

from pathlib import Path

import numpy as np
import pypcd4


def read_records(path: Path) -> np.ndarray:
    parsed = pypcd4.PointCloud.from_path(path)
    if parsed.pc_data.size != parsed.metadata.points:
        raise ValueError(f"it holds {parsed.pc_data.size} of {parsed.metadata.points} points")
    return parsed.pc_data
