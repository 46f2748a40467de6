"""The settings that only nodes and the player have."""

from dataclasses import dataclass

from pc_perception.settings import METHODS, Settings, setting

NAMESPACE = "pc_perception"
CLOUD_TOPICS = "measured", "dense", "labelled"


@dataclass(frozen=True)
class StartSettings(Settings):
    """Read once, when the node starts."""

    sensor: str = setting(
        "lidar", "The preset that gives the other defaults: lidar, depth or a path."
    )
    method: str = setting(
        "jsnet", "Picks the sensor's shipped model, unless `model` is set.", choices=METHODS
    )
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")


@dataclass(frozen=True)
class TopicSettings(Settings):
    input_topic: str = setting("", "The PointCloud2 topic to read. Empty: the only one there is.")
    colour: str = setting(
        "class", "What `rgb` shows in `labelled`.", choices=("class", "instance", "camera")
    )


@dataclass(frozen=True)
class PlaySettings(Settings):
    topic: str = setting("/points", "Where to publish.")
    frame: str = setting("velodyne", "The frame id of the clouds.")
    rate: float | None = setting(None, "Scans per second. Unset: as recorded.", (0.01, 1000))
    loop: bool = setting(False, "Start again after the last scan.")
    wait: bool = setting(True, "Hold the first scan until something subscribes.")
    wait_for: str = setting("", "A topic further down the line that must have a subscriber too.")
