"""The CUDA path: on a GPU where there is one, and otherwise on a pretend one.

`test_ops.py` holds each CUDA operation to the same oracle as its CPU twin.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pretend_gpu
import pytest
import torch
from scipy.spatial import KDTree

from pc_perception import Cloud, Pipeline, Segmenter, ops
from pc_perception.model_file import for_inference
from pc_perception.ops import dispatch
from pc_perception.ops.directions import next_along
from pc_perception.training.networks import new_network

pytest.importorskip("triton")
ROOT = Path(__file__).parents[1]


@pytest.fixture
def gpu(monkeypatch):
    if torch.cuda.is_available():
        yield
    else:
        with pretend_gpu.install(monkeypatch):
            yield


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("lidar", {}),
        ("lidar", {"model": "jsis3d-lidar", "ratio": 10}),
        ("depth", {"max_range": 50}),
        ("lidar", {"upsampler": "pugan-object"}),
    ],
)
def test_the_gpu_agrees_with_the_cpu(preset, settings, scan, gpu):
    x, y, _ = scan.xyz.T
    part = scan if torch.cuda.is_available() else scan[(np.abs(x - 8) < 2) & (np.abs(y - 3) < 2)]
    # Triton's interpreter is not made for threads.
    on_gpu, on_cpu = (
        Pipeline.load(preset, device=name, threads=1, **settings)(part) for name in ("cuda", "cpu")
    )
    assert len(on_gpu) == pytest.approx(len(on_cpu), rel=2e-3)
    assert len(on_gpu) > 1.5 * len(part) > 1000
    distance, twin = KDTree(on_cpu.xyz).query(on_gpu.xyz)
    assert np.quantile(distance, 0.99) < (0.1 if "upsampler" in settings else 1e-3)
    assert (on_gpu.label == on_cpu.label[twin]).mean() > 0.99
    assert on_gpu.instance.max() == pytest.approx(on_cpu.instance.max(), rel=0.1)


def test_generated_points_find_their_voxels_on_the_gpu(scan, gpu):
    part = scan[np.flatnonzero(scan.xyz[:, 0] > 10)[:1500]]
    part = Cloud(part.xyz, generated=np.arange(len(part)) % 3 == 0)
    on_gpu, on_cpu = (Segmenter.load(device=name, threads=1)(part) for name in ("cuda", "cpu"))
    assert (on_gpu.label == on_cpu.label).mean() > 0.99


@pytest.mark.skipif(not torch.cuda.is_available(), reason="takes minutes with no GPU")
@torch.no_grad()
def test_the_papers_jsnet_stays_on_the_gpu():
    torch.manual_seed(0)
    network = for_inference(new_network("jsnet", paper=True, indoors=True), "cpu")
    blocks = torch.rand(1, 1024, network.config.channels)
    on_cpu = network(blocks).logits
    on_gpu = network.to("cuda")(blocks.to("cuda")).logits
    torch.testing.assert_close(on_gpu.cpu(), on_cpu, atol=1e-3, rtol=1e-2)


def test_every_triton_kernel_compiles_for_a_real_gpu(tmp_path):
    # The interpreter is chosen when Triton is imported, so compiling gets a process of its own.
    settings = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    compiled = subprocess.check_output(
        [sys.executable, __file__], env=os.environ | settings, text=True
    )
    assert set(compiled.split()) == {"_convolve", "_correlate", "_farthest", "_search", "_walk"}


def compile_in_place_of_launching():
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import JITFunction, mangle_type

    def compile_only(kernel, *args, grid, warmup, **options):
        given = list(zip(kernel.params, args, strict=True))
        signature = {p.name: "constexpr" if p.is_constexpr else mangle_type(x) for p, x in given}
        constants = {p.name: x for p, x in given if p.is_constexpr}
        source = triton.compiler.ASTSource(kernel, signature, constants)
        # An H100, and a Jetson Orin.
        for architecture in 90, 87:
            assert triton.compile(source, GPUTarget("cuda", architecture, 32), options).asm["cubin"]
        print(kernel.__name__)

    JITFunction.run = compile_only
    dispatch.on_cpu = lambda tensor: False
    xyz = torch.rand(1, 100, 3)
    ops.furthest_point_sample(xyz, 8), ops.three_nn(xyz, xyz), ops.ball_query(0.1, 32, xyz, xyz)
    next_along(xyz[0, :, 0], xyz[0, :, 1], 0.1, 0.03, 0.4)
    links = ops.neighbour_links(ops.voxelise(xyz[0], 0.2).keys)
    features = torch.rand(len(links.starts) - 1, 32, requires_grad=True)
    ops.depthwise_conv(features, torch.rand(27, 32), links, links).sum().backward()


if __name__ == "__main__":
    compile_in_place_of_launching()
