"""Distillation (Hinton et al., 2015): a small network learns what a large one says."""

import torch
from torch import Tensor
from torch.nn import functional

from pc_perception.classes import object_labels
from pc_perception.model_file import for_inference, load_model
from pc_perception.segmentation.jsnet import JSNet
from pc_perception.segmentation.network import Network, Prediction
from pc_perception.segmentation.pyramid import Pyramid
from pc_perception.training.losses import mean_where, rarity

TEMPERATURE = 2.0
SHARED_SETTINGS = "classes", "voxel_size", "levels", "use_colour", "embedding_unit"


class Teacher:
    """It is no torch module, so that optimisers and checkpoints leave it out."""

    def __init__(self, name: str, student: Network) -> None:
        self.network = for_inference(load_model(JSNet, name), "cpu")
        if not isinstance(student, JSNet):
            raise ValueError("only a JSNet on voxels can have a teacher")
        for setting in SHARED_SETTINGS:
            if getattr(self.network.config, setting) != getattr(student.config, setting):
                raise ValueError(f"the teacher {name} and its student differ in {setting}")

    def losses(self, pyramid: Pyramid, student: Prediction, weight: Tensor) -> dict[str, Tensor]:
        """They reach the voxels that have no label, or no instance, too."""
        with torch.no_grad():
            logits, embedding = self.network.to(weight.device)(pyramid)
        told, learned = ((x / TEMPERATURE).log_softmax(dim=1) for x in (logits, student.logits))
        apart = functional.kl_div(learned, told, reduction="none", log_target=True).sum(dim=1)
        column, mass = logits.argmax(dim=1), weight @ logits.softmax(dim=1)

        is_object = torch.from_numpy(object_labels(self.network.config.classes)).to(weight.device)
        # The other axes of an embedding mean something else in each network.
        astray = (student.embedding - embedding)[:, :3].abs().sum(dim=1)
        return {
            "taught classes": TEMPERATURE**2 * mean_where(apart, weight * rarity(mass)[column]),
            "taught centre": mean_where(astray, is_object[column + 1]),
        }
