"""The shipped models on real validation data."""

import pytest

from pc_perception import Pipeline, Upsampler
from pc_perception.training.evaluation import score_segmenter
from pc_perception.training.upsampling.evaluation import score_scans, score_shapes

FRAMES = 0, 9, 720, 1500


def test_streets(segmenter, data):
    score = score_segmenter(segmenter, data / "semantickitti", FRAMES)
    assert score.summary()["mIoU"] >= 66
    assert score.per_class()["car"]["PQ"] >= 75


def test_beam_recovery(upsampler, data):
    score = score_scans(upsampler, data / "semantickitti", FRAMES)["model"]
    assert score["F"] >= 0.75
    assert score["stray (%)"] <= 0.6


@pytest.mark.parametrize(
    ("inputs", "limits"), [("uniform", [0.245, 2.2, 0.95]), ("random", [0.42, 5.5, 1.6])]
)
def test_shapes(inputs, limits, data):
    score = score_shapes(Upsampler.load("pugan-object"), data / "shapes", inputs)["model"]
    for name, limit in zip(["CD", "HD", "P2F"], limits, strict=True):
        assert score[name] <= limit


def test_rooms(data):
    score = score_segmenter(Pipeline.load("depth").segmenter, data / "s3dis")
    assert score.summary()["mIoU"] >= 50
