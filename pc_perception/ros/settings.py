"""The settings that only nodes and the player have."""

from dataclasses import dataclass

from pc_perception.settings import (
    METHODS,
    ObstacleSettings,
    PublishingSettings,
    Settings,
    check_topic_name,
    setting,
)

NAMESPACE = "pc_perception"
UPSAMPLING_TOPICS, SEGMENTING_TOPICS = ("measured", "dense"), ("labelled", "obstacles")
CLOUD_TOPICS = UPSAMPLING_TOPICS + SEGMENTING_TOPICS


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
class TopicSettings(ObstacleSettings):
    input_topic: str = setting("", "The PointCloud2 topic to read. Empty: the only one there is.")
    reliability: str = setting(
        "matched", "How to subscribe to it.", choices=("matched", "reliable", "best_effort")
    )
    max_points: int = setting(5_000_000, "A cloud of more points is refused.", (1, 50_000_000))
    fixed_frame: str = setting("", "A TF frame that stands still, such as odom, for velocities.")
    base_frame: str = setting(
        "base_link", "A TF frame on the robot whose z is up, if there is one."
    )
    colour: str = setting(
        "class", "What `rgb` shows in `labelled`.", choices=("class", "instance", "camera")
    )


@dataclass(frozen=True)
class PlaySettings(PublishingSettings):
    input_topic: str = setting("", "A bag's PointCloud2 topic. Empty: `topic`, or the only one.")
    rate: float | None = setting(None, "Scans per second. Unset: as recorded.", (0.01, 1000))
    loop: bool = setting(False, "Start again after the last scan.")
    wait: bool = setting(True, "Hold the first scan until something subscribes.")
    wait_for: str = setting("", "A topic further down the line that must have a subscriber too.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wait_for:
            check_topic_name("wait_for", self.wait_for)
