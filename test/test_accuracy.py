"""The shipped models on real validation data."""

from pc_perception import Pipeline
from pc_perception.training.evaluation import score_segmenter, score_upsampler

FRAMES = 0, 9, 720, 1500


def test_streets(segmenter, data):
    score = score_segmenter(segmenter, data / "semantickitti", FRAMES)
    assert score.summary()["mIoU"] >= 66
    assert score.per_class()["car"]["PQ"] >= 75


def test_beam_recovery(upsampler, data):
    score = score_upsampler(upsampler, data / "semantickitti", FRAMES)
    assert score["F"] >= 0.68
    assert score["stray (%)"] <= 2


def test_rooms(data):
    score = score_segmenter(Pipeline.load("depth").segmenter, data / "s3dis")
    assert score.summary()["mIoU"] >= 50
