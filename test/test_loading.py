"""Models, presets and settings: what loads, and what is refused with a reason."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from pc_perception import Cloud, Pipeline, Segmenter, Upsampler, model_file
from pc_perception.resources import shipped
from pc_perception.segmentation.jsnet import JSNet

LIDAR_MODEL = shipped("models") / "jsnet-lidar.safetensors"


def test_a_saved_model_gives_the_same_labels(segmenter, scan, tmp_path):
    model_file.save_model(model_file.load_model(JSNet, "jsnet-lidar"), tmp_path / "copy")
    copy = Segmenter.load(tmp_path / "copy")
    assert copy.classes == segmenter.classes
    np.testing.assert_array_equal(copy(scan).label, segmenter(scan).label)


def test_a_version_1_upsampler_gives_the_points_that_it_gave():
    stored = Path(__file__).with_name("stored")
    then = np.load(stored / "version-1-result.npz")
    upsampler = Upsampler.load(stored / "version-1-pugan.safetensors", up=(0, 0, 1))
    now = upsampler(Cloud(then["measured"]))
    np.testing.assert_allclose(now.xyz[now.generated], then["generated"], atol=1e-3)


def test_a_version_1_segmenter_gives_the_labels_that_it_gave():
    stored = Path(__file__).with_name("stored")
    then = np.load(stored / "version-1-labels.npz")
    now = Segmenter.load(stored / "version-1-jsnet.safetensors")(Cloud(then["xyz"]))
    np.testing.assert_allclose(now.confidence, then["confidence"], atol=1e-4)
    assert (now.label == then["label"]).mean() > 0.999
    assert now.instance.max() == then["instance"].max() > 0


def test_preparing_for_inference_changes_no_output(scan):
    model = model_file.load_model(JSNet, "jsnet-lidar").eval()
    pyramid, _ = model.config.voxelise([scan[np.arange(20_000)]])
    with torch.no_grad():
        before = model(pyramid)
        after = model_file.for_inference(model, "cpu")(pyramid)
    torch.testing.assert_close(after, before, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cannot load"),
        (LIDAR_MODEL.read_bytes()[:100_000], "cannot load"),
        (safetensors.torch.save({"weights": torch.ones(1)}), "is no pc_perception model"),
        ((shipped("models") / "pugan-scan.safetensors").read_bytes(), "holds a pugan model"),
        (LIDAR_MODEL.read_bytes().replace(b'version":"2"', b'version":"9"'), "newer"),
        (LIDAR_MODEL.read_bytes()[:-1000] + bytes(1000), "damaged"),
    ],
    ids=["empty", "truncated", "foreign", "other kind", "newer", "overwritten"],
)
def test_a_bad_model_file_is_refused(content, cause, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        Segmenter.load(tmp_path / "model")


def test_a_model_saved_after_training_diverged_is_refused(tmp_path):
    model = model_file.load_model(JSNet, "jsnet-lidar")
    next(model.parameters()).data.fill_(float("nan"))
    model_file.save_model(model, tmp_path / "model")
    with pytest.raises(ValueError, match="not finite"):
        Segmenter.load(tmp_path / "model")


def test_an_unknown_model_lists_the_shipped_ones():
    with pytest.raises(FileNotFoundError, match="jsnet-lidar"):
        Segmenter.load("jsnet-lidr")


def test_keywords_override_a_preset_file(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(b"\xef\xbb\xbfratio: 2\r\nmax_range: 5e1\r\n")
    settings = Pipeline.load(tmp_path / "mine.yaml", ratio=3).settings
    assert (settings.ratio, settings.max_range) == (3, 50)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ration": 2}, "did you mean 'ratio'"),
        ({"ratio": 99}, "from 1 to 16"),
        ({"ratio": 2.5}, "of type int"),
        ({"max_range": float("nan")}, "max_range"),
        ({"up": (0, 1)}, "three numbers"),
        ({"up": (0, 0, 0)}, "direction"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_a_bad_setting_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Pipeline.load("lidar", **settings)


def test_a_cloud_refuses_to_round_map_coordinates_but_takes_millimetres():
    xyz = np.random.default_rng(0).uniform(-90, 90, (99, 3))
    with pytest.raises(ValueError, match=r"too far out.*, 542[78]"):
        Cloud(xyz + np.array([456_000, 5_428_000, 0]))
    assert len(Cloud(1000 * xyz)) == 99


def test_a_cloud_checks_its_shapes():
    with pytest.raises(ValueError, match="xyz must have shape"):
        Cloud(np.ones((5, 4)))
    with pytest.raises(ValueError, match="intensity must have shape"):
        Cloud(np.ones((5, 3)), intensity=np.ones(4))
