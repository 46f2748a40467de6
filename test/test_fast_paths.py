"""What stands in for torch on the CPU gives what torch gives."""

import copy

import numpy as np
import pytest
import torch

from pc_perception import Cloud
from pc_perception.model_file import for_inference
from pc_perception.ops import dispatch
from pc_perception.ops.fusion import Fused
from pc_perception.ops.linear import matmul
from pc_perception.segmentation.jsnet import JSNet, JSNetConfig
from pc_perception.upsampling.scans.gaps import describe
from pc_perception.upsampling.scans.view import look_around, wide_gaps, with_open_gaps
from pc_perception.workers import run_on_threads


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("add", ["nothing", "row", "column", "matrix"])
@pytest.mark.parametrize(
    "shape", [(6, 1, 16), (7, 23, 19), (5, 9, 40), (13, 5, 96), (4001, 130, 70), (24, 9, 999)]
)
def test_matmul(shape, add, relu):
    torch.manual_seed(0)
    rows, depth, columns = shape
    a, b = torch.randn(rows, depth), torch.randn(columns, depth).T
    size = {"row": [columns], "column": [rows, 1], "matrix": [rows, columns]}.get(add)
    start = size and torch.randn(size)
    oracle = a.double() @ b.double() + (0 if start is None else start)
    (ours,) = run_on_threads(3, lambda: matmul(a, b, start, relu))
    torch.testing.assert_close(ours, (oracle.relu() if relu else oracle).float(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("add", [None, "row", "column", "matrix"])
@pytest.mark.parametrize("shape", [(1024, 16, 16), (1025, 23, 19), (4001, 130, 96)])
def test_matmul_trains_through_the_kernel_on_one_thread(shape, add, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    rows, depth, columns = shape
    size = {"row": [columns], "column": [rows, 1], "matrix": [rows, columns]}.get(add)
    inputs = [torch.randn(depth, rows).T, torch.randn(columns, depth).T]
    inputs = [each.requires_grad_() for each in inputs + ([torch.randn(size)] if add else [])]
    oracle = inputs[0].double() @ inputs[1].double() + sum(inputs[2:])
    ours, upstream = matmul(*inputs), torch.randn(columns, rows).T
    assert "TallProduct" in ours.grad_fn.name()
    found, true = ((out, torch.autograd.grad(out, inputs, upstream)) for out in (ours, oracle))
    torch.testing.assert_close(found, true, atol=1e-3, rtol=0, check_dtype=False)


@pytest.mark.parametrize("points", [47, 49, 20_000])
@pytest.mark.parametrize("widths", [(32, 32, 64, 96), (8, 12, 20, 24)])
def test_jsnet_prepared_for_inference_is_the_network_that_trained(widths, points):
    torch.manual_seed(0)
    sizes = {"blocks": [1] * 4, "semantic_blocks": [1] * 3, "instance_blocks": [1] * 3}
    network = JSNet(JSNetConfig(widths=widths, instance_widths=widths[:3], **sizes))
    xyz = np.random.default_rng(0).normal(0, (9, 9, 0.2), (points, 3))
    pyramid, _ = network.config.voxelise([Cloud(xyz)])
    network(pyramid)
    prepared = for_inference(copy.deepcopy(network), "cpu")
    (ours,) = run_on_threads(2, lambda: prepared(pyramid))
    torch.testing.assert_close(ours, network.eval()(pyramid), atol=1e-4, rtol=1e-4)


@pytest.fixture(scope="module")
def view(scan):
    return with_open_gaps(look_around(torch.from_numpy(scan.xyz[scan.xyz[:, 0] > 9])))


def test_a_formula_compiled_is_the_formula_as_written(view, monkeypatch):
    lower_ends = wide_gaps(view, 0.02)[:5003]
    compiled = describe(view, lower_ends)
    monkeypatch.setattr(dispatch, "on_cpu", lambda tensor: False)
    torch.testing.assert_close(compiled, describe(view, lower_ends), atol=5e-3, rtol=1e-4)


@pytest.mark.parametrize("ratio", [2, 3, 8])
def test_the_fused_generator_is_the_generator(upsampler, view, ratio):
    gaps = describe(view, wide_gaps(view, 0.02)[:1001])
    points, logit = upsampler.model.likeliest(gaps, ratio)
    with torch.no_grad():
        fused_points, fused_logit = upsampler.model.likeliest(gaps, ratio)
    assert not torch.equal(fused_logit, logit)
    torch.testing.assert_close(fused_logit, logit, atol=1e-3, rtol=1e-3)
    assert ((fused_points - points).norm(dim=0) < 1e-4).float().mean() > 0.999


@torch.no_grad()
def test_fusing_refuses_an_operation_that_it_does_not_know():
    with pytest.raises(NotImplementedError, match="tanh"):
        Fused(lambda x: (x.tanh(),))(torch.zeros(2, 100))
