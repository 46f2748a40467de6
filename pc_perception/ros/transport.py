"""Sets Fast DDS up for large clouds, unless the user has set it up."""

import os
import shutil
from pathlib import Path

from pc_perception import resources

# Fast DDS 2 reads the first of each pair, and Fast DDS 3 the second.
PROFILE_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
PROFILES_IN_WORKING_FOLDER = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"
SHARED_MEMORY = Path("/dev/shm")
# The profile takes 64 MB for each process, which is all that Docker gives by default.
LEAST_FREE_BYTES = 256 << 20


def use_large_cloud_profile() -> None:
    """Call before ROS starts. It affects this process and those that it starts."""
    is_set = any(map(os.environ.get, [*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"]))
    if is_set or any(Path(name).exists() for name in PROFILES_IN_WORKING_FOLDER):
        return
    if SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).free >= LEAST_FREE_BYTES:
        profile = str(resources.shipped("config") / "fast_dds.xml")
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, profile))
