"""What a training run can be told."""

from dataclasses import dataclass

from pc_perception.settings import METHODS, Settings, setting


@dataclass(frozen=True)
class TrainingSettings(Settings):
    steps: int = setting(20_000, "Optimiser steps in all.", (1, 100_000_000))
    batch: int = setting(2, "Scans, rooms or patches in each step of each process.", (1, 1024))
    learning_rate: float = setting(4e-3, "The peak of the cosine schedule.", (0, 1))
    seed: int = setting(0, "Fixes the first weights and the data of every step.", (0, 2**31))
    device: str = setting("cpu", "Where to train: cpu, cuda or cuda:N.")
    workers: int = setting(0, "Processes that prepare data; 0 does it between steps.", (0, 256))
    save_every: float = setting(60.0, "Seconds between checkpoints.", (0, 86_400))


@dataclass(frozen=True)
class ObjectVariant(Settings):
    """Which PU-GAN to train on meshes. The defaults are `pugan-object`."""

    paper: bool = setting(False, "The paper's widths, losses and patch-wise inference.")
    expansion: str = setting(
        "up-down-up",
        "The expansion unit: PU-GAN's up-down-up, its first up alone, pu-net or mpu.",
        choices=("up-down-up", "up", "pu-net", "mpu"),
    )
    attention: bool = setting(True, "Self-attention in PU-GAN's expansion unit.")
    discriminator: bool = setting(True, "The adversarial loss.")
    uniform_loss: bool = setting(True, "The uniform loss.")


@dataclass(frozen=True)
class SegmenterVariant(Settings):
    """Which segmenter to train."""

    method: str = setting("jsnet", "jsnet or jsis3d.", choices=METHODS)
    paper: bool = setting(False, "The paper's backbone, inputs and losses, block by block.")
    init: str = setting("", "Start from this model, a shipped name or a path, and keep its method.")
    voxel_size: float | None = setting(
        None, "In metres. Unset: that of `init`, else 0.06 indoors and 0.2 outdoors.", (0.001, 10)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init and (self.paper or self.method != "jsnet"):
            raise ValueError("init decides the network: leave out method and paper")
