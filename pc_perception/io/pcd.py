"""PCL's PCD format, in all three encodings."""

from io import BufferedReader, BytesIO
from pathlib import Path

import numpy as np
import pypcd4


def read_records(path: Path) -> np.ndarray:
    content = path.read_bytes()
    if b"\nDATA " not in content[:10_000]:
        raise ValueError("it has no header that ends in a DATA line")
    if b"\nDATA ascii" in content[:10_000]:
        # pypcd4 takes single spaces only, and many writers pad or end their rows with more.
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    parsed = pypcd4.PointCloud.from_fileobj(BufferedReader(BytesIO(content)))
    if parsed.pc_data.size != parsed.metadata.points:
        raise ValueError(f"it holds {parsed.pc_data.size} of {parsed.metadata.points} points")
    return parsed.pc_data
