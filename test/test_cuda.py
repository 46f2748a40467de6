"""The CUDA path: on a GPU where there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from pc_perception import Pipeline, Segmenter
from pc_perception.ops import sparse_conv, voxels


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_jsis3d_on_the_gpu_agrees_with_the_cpu(scan):
    on_gpu, on_cpu = (Segmenter.load("jsis3d-lidar", device=name)(scan) for name in ("cuda", "cpu"))
    assert (on_gpu.label == on_cpu.label).mean() > 0.999


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_the_gpu_agrees_with_the_cpu(pipeline, scan):
    on_gpu, on_cpu = Pipeline.load("lidar", device="cuda")(scan), pipeline(scan)
    assert len(on_gpu) == pytest.approx(len(on_cpu), rel=1e-3)
    assert (on_gpu.label[: len(scan)] == on_cpu.label[: len(scan)]).mean() > 0.999
    np.testing.assert_allclose(on_gpu.xyz.mean(0, float), on_cpu.xyz.mean(0, float), atol=0.01)


def test_triton_kernels_match_the_cpu_kernels():
    pytest.importorskip("triton")
    # The interpreter must be chosen before Triton is imported, so it gets a process of its own.
    root = Path(__file__).parents[1]
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": str(root)}
    subprocess.check_call([sys.executable, __file__], env=environment)


if __name__ == "__main__":
    from cuda_ext import sparse_conv as triton_kernels

    xyz = np.random.default_rng(0).random((150, 3))
    keys = voxels.group_by_key(voxels.voxel_keys(xyz, 0.15, (0.0, 0.0, 0.0))).keys
    links = [torch.from_numpy(array) for array in voxels.neighbour_links(keys)]
    features, weights = torch.randn(len(keys), 40), torch.randn(27, 40)
    for name, second, like in ("convolve", weights, features), ("correlate", -features, weights):
        ours, oracle = torch.zeros_like(like), torch.zeros_like(like)
        getattr(triton_kernels, name)(features, second, *links, ours)
        getattr(sparse_conv, name)(*(each.numpy() for each in (features, second, *links, oracle)))
        torch.testing.assert_close(ours, oracle, atol=1e-4, rtol=1e-4)
