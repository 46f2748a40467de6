"""The settings of the commands that read files and bags."""

from dataclasses import dataclass

from pc_perception.settings import METHODS, STAGES, PublishingSettings, Settings, setting


@dataclass(frozen=True)
class InputSettings(Settings):
    input_topic: str = setting("", "A bag's PointCloud2 topic. Empty: the only one there is.")
    sensor: str = setting("lidar", "The preset: lidar, depth or a path.")
    method: str = setting("jsnet", "Picks the sensor's shipped model.", choices=METHODS)


@dataclass(frozen=True)
class RunSettings(InputSettings):
    stage: str = setting("pipeline", "Both stages, or one.", choices=STAGES)
    format: str | None = setting(
        None,
        "What a sequence is written as. Unset: a bag from a bag, and otherwise pcd files.",
        choices=("bag", "pcd", "ply", "xyz", "csv", "npy"),
    )
    encoding: str | None = setting(
        None,
        "Of PCD and PLY files. Unset: binary.",
        choices=("binary", "binary_compressed", "ascii"),
    )
    track: bool = setting(True, "Keep object ids from one cloud to the next.")
    overwrite: bool = setting(False, "Replace what exists.")


@dataclass(frozen=True)
class ConvertSettings(PublishingSettings):
    overwrite: bool = setting(False, "Replace the bag if it exists.")


@dataclass(frozen=True)
class ViewSettings(InputSettings):
    colour: str | None = setting(
        None,
        "What the colours show. Unset: the first that the cloud has.",
        choices=("class", "instance", "generated", "input"),
    )
    boxes: bool = setting(True, "Draw a box round each object.")
    index: int = setting(0, "Which cloud of a sequence, from 0.", (0, 10**9))
    overwrite: bool = setting(False, "Replace --out if it exists.")
