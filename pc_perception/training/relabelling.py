"""Cleans labels that another model made, with a segmenter that has trained on them.

Mistakes that follow no rule, such as a post's label spilt on the wall behind it, are the last
thing that a network learns. So a label that it firmly rejects is suspect.
"""

from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from pc_perception.classes import STREET_LABEL
from pc_perception.cloud import Cloud
from pc_perception.io import kitti
from pc_perception.model_file import for_inference
from pc_perception.segmentation.network import Network
from pc_perception.training.augment import turned
from pc_perception.training.streets import mounting_of, training_scans

VIEWS = 8
# In radians. No multiple is a right angle, which would give the same voxels again.
TURN = 0.81
# Probabilities. A label that is neither plausible nor surely another becomes unlabelled.
PLAUSIBLE = 0.25
SURE = 0.7


def relabel(network: Network, data: Path, out: Path) -> dict[str, int]:
    """Write the training scans' new labels, beside links to the scans. Returns counts of points."""
    if [point_class.name for point_class in network.config.classes] != list(STREET_LABEL):
        raise ValueError("the model's classes are not SemanticKITTI's")
    scans, network = training_scans(data, labelled=True), for_inference(network, "cpu")
    if out.exists() and any(out.iterdir()):
        raise FileExistsError(f"{out} is not empty; choose another folder")

    counts = np.zeros(3, np.int64)
    for scan in tqdm(scans, unit="scan", leave=False, disable=None):
        cloud, raw = kitti.read_labelled_scan(scan)
        rows = np.flatnonzero(cloud.has_return())
        levelled = mounting_of(scan).level(cloud[rows])
        label = corrected(levelled, _mean_probability(network, levelled))
        changed = label != levelled.label
        raw[rows[changed]] = kitti.RAW_ID_OF_LABEL[label[changed]]
        counts += np.bincount(changed * (1 + (label == 0)), minlength=3)

        link = out / "sequences" / scan.relative_to(scan.parents[2])
        for path in link, kitti.label_path(link):
            path.parent.mkdir(parents=True, exist_ok=True)
        raw.tofile(kitti.label_path(link))
        link.symlink_to(scan)
    return dict(zip(("kept", "changed", "unlabelled"), counts.tolist(), strict=True))


def corrected(cloud: Cloud, probability: np.ndarray) -> np.ndarray:
    """The cloud's labels, in the light of each point's `probability` of every label from 1."""
    assert cloud.label is not None and cloud.instance is not None
    of_label = np.pad(probability, ((0, 0), (1, 0)))[np.arange(len(cloud)), cloud.label]
    # Objects come from boxes that people drew, and not from the other model.
    stands = (of_label >= PLAUSIBLE) | (cloud.instance > 0)
    likeliest = (probability.argmax(axis=1) + 1) * (probability.max(axis=1) > SURE)
    return np.where(stands, cloud.label, likeliest)


@torch.inference_mode()
def _mean_probability(network: Network, levelled: Cloud) -> np.ndarray:
    def seen(view: int) -> np.ndarray:
        pyramid, voxel_of = network.config.voxelise([turned(levelled, view * TURN, view % 2 == 1)])
        return network.label(pyramid, np.bincount(voxel_of)).probability.take(voxel_of, axis=0)

    return np.sum([seen(view) for view in range(VIEWS)], axis=0) / VIEWS
