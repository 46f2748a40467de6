import csv
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

from pc_perception import Cloud, Segmenter, Upsampler
from pc_perception.classes import ROOM_CLASSES, STREET_CLASSES
from pc_perception.cli import main
from pc_perception.io import kitti
from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street
from pc_perception.training.streets import training_scans

STORED = Path(__file__).with_name("stored")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    """Small simulated scans in SemanticKITTI's layout."""
    root, rng = tmp_path_factory.mktemp("streets"), np.random.default_rng(0)
    raw_ids = np.array([kitti.RAW_IDS.get(each.name, [0])[0] for each in STREET_CLASSES])
    for sequence in "00", "01", "08":
        cloud, ring = Lidar(columns=400, max_range=15, top=-8).scan(make_street(rng), rng)
        cloud = cloud[np.lexsort([np.arctan2(-cloud.xyz[:, 1], -cloud.xyz[:, 0]), ring])]
        for name, rows in {
            "velodyne/000000.bin": np.column_stack([cloud.xyz, cloud.intensity]),
            "labels/000000.label": (cloud.instance << 16 | raw_ids[cloud.label]).astype("<u4"),
        }.items():
            path = root / "sequences" / sequence / name
            path.parent.mkdir(parents=True)
            rows.tofile(path)
    return root


def train(stage, data, out, steps, *more):
    return ["train", stage, str(data), f"--out={out}", f"--steps={steps}", "--batch=1", *more]


@pytest.mark.parametrize(
    ("stage", "load", "loss", "figure"),
    [
        ("segmenter", Segmenter.load, "entropy", "mIoU"),
        ("upsampler", Upsampler.load, "choice", "stray"),
    ],
)
def test_a_model_learns_and_can_be_evaluated(stage, load, loss, figure, streets, tmp_path, capsys):
    assert main(train(stage, streets, tmp_path, 100, f"--device={DEVICE}")) == 0
    first, last = csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())
    assert float(last[loss]) < float(first[loss])
    model = tmp_path / "model.safetensors"
    assert load(model).model.kind in ("jsnet", "pugan")
    assert main(["evaluate", stage, str(streets), f"--model={model}"]) == 0
    assert figure in capsys.readouterr().out


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    root = tmp_path_factory.mktemp("meshes")
    trimesh.creation.icosphere().export(root / "ball.STL")
    trimesh.creation.box((1, 1, 2)).export(root / "box.obj")
    return root


@pytest.mark.parametrize(
    ("options", "loss"),
    [(["--paper", "--learning-rate=0.002"], "emd"), ([], "coverage")],
    ids=["paper", "shipped"],
)
def test_an_object_model_learns(options, loss, meshes, tmp_path):
    ball, errors = Cloud(trimesh.creation.icosphere(4).vertices), []
    for steps in 1, 100:
        out = tmp_path / str(steps)
        assert main(train("upsampler", meshes, out, steps, f"--device={DEVICE}", *options)) == 0
        dense = Upsampler.load(out / "model.safetensors")(ball)
        assert len(dense) == 4 * len(ball)
        errors.append(np.abs(np.linalg.norm(dense.xyz, axis=1) - 1).mean())
    assert errors[1] < 0.7 * errors[0]
    first, last = csv.DictReader((out / "curves.csv").read_text().splitlines())
    assert first.keys() >= {"emd", "uniform", "repulsion", "adversarial", "discriminator"}
    assert float(last[loss]) < 0.9 * float(first[loss])


@pytest.mark.parametrize("paper", ["--paper", "--no-paper"])
@pytest.mark.parametrize(
    "variant",
    [
        ["--expansion=pu-net", "--no-discriminator"],
        ["--expansion=mpu", "--no-uniform-loss"],
        ["--expansion=up", "--no-attention"],
    ],
)
def test_every_variant_trains_and_runs(paper, variant, meshes, tmp_path):
    assert main(train("upsampler", meshes, tmp_path, 2, paper, *variant)) == 0
    curves = (tmp_path / "curves.csv").read_text()
    assert ("adversarial" in curves) == ("--no-discriminator" not in variant)
    assert ("uniform" in curves) == ("--no-uniform-loss" not in variant)
    upsampler = Upsampler.load(tmp_path / "model.safetensors", ratio=6)
    assert "Attention" not in str(upsampler.model)
    assert len(upsampler(Cloud(trimesh.creation.icosphere(1).vertices))) == 6 * 42
    # Without those options, it is another run.
    assert main(train("upsampler", meshes, tmp_path, 2, paper)) == 1


def test_a_plain_folder_of_meshes_can_be_evaluated(meshes, capsys):
    assert main(["evaluate", "upsampler", str(meshes), "--ratio=2"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[0] for row in rows[:6]] == ["uniform", "CD", "HD", "P2F", "uniformity", "random"]
    model, given = map(float, rows[6][1:3])
    assert model < given


@pytest.mark.parametrize("content", ["", "OFF\n3 1 0\n0 0 0\n1 0", "OFF\n1 0 0\n0 0 0\n"])
def test_a_bad_mesh_is_named(content, tmp_path, capsys):
    (tmp_path / "bad.off").write_text(content)
    assert main(train("upsampler", tmp_path, tmp_path / "run", 1)) == 1
    assert "bad.off" in capsys.readouterr().err


def test_a_version_1_run_resumes_with_its_own_network(streets, tmp_path, capsys):
    shutil.copy(STORED / "version-1-checkpoint.pt", tmp_path / "checkpoint.pt")
    (tmp_path / "streets").mkdir()
    shutil.copytree(streets / "sequences", tmp_path / "streets/sequences")
    before = torch.load(tmp_path / "checkpoint.pt")
    assert main(train("upsampler", tmp_path / "streets", tmp_path, 400)) == 0
    assert "after step 395" in capsys.readouterr().out
    after = torch.load(tmp_path / "checkpoint.pt")
    assert after["curves"][:-1] == before["curves"]
    torch.testing.assert_close(after["task"], before["task"], atol=1e-3, rtol=0)


def test_a_killed_run_resumes_to_the_same_weights(streets, tmp_path):
    def command(out):
        arguments = train("upsampler", streets, tmp_path / out, 40, "--save-every=0")
        return [sys.executable, "-m", "pc_perception", *arguments]

    checkpoint = tmp_path / "killed" / "checkpoint.pt"
    with subprocess.Popen(command("killed")) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert 0 < torch.load(checkpoint)["steps_done"] < 40
    assert "Resuming" in subprocess.check_output(command("killed"), text=True)
    subprocess.check_call(command("whole"))
    killed, whole = (torch.load(tmp_path / out / checkpoint.name) for out in ("killed", "whole"))
    torch.testing.assert_close(killed["task"], whole["task"])


def test_a_segmenter_run_resumes(streets, tmp_path, capsys):
    for _ in range(2):
        assert main(train("segmenter", streets, tmp_path, 2)) == 0
    assert "after step 2" in capsys.readouterr().out
    assert Segmenter.load(tmp_path / "model.safetensors").classes == STREET_CLASSES


def test_another_run_does_not_overwrite_a_finished_one(streets, tmp_path, capsys):
    assert main(train("upsampler", streets, tmp_path, 2)) == 0
    before = (tmp_path / "model.safetensors").read_bytes()
    assert main(train("upsampler", streets, tmp_path, 3)) == 1
    assert "choose another folder" in capsys.readouterr().err
    assert (tmp_path / "model.safetensors").read_bytes() == before


def test_validation_scans_are_never_trained_on(streets):
    assert [scan.parents[1].name for scan in training_scans(streets, labelled=True)] == ["00", "01"]


def test_rooms_train_an_indoor_model(tmp_path):
    folder, rng = tmp_path / "Area_1/office_1/Annotations", np.random.default_rng(0)
    folder.mkdir(parents=True)
    for name, size in ("floor_1", (3, 3, 0)), ("wall_1", (3, 0, 2)), ("stairs_1", (1, 1, 1)):
        np.savetxt(folder / f"{name}.txt", rng.random((3000, 6)) * (*size, 255, 255, 255))
    assert main(train("segmenter", tmp_path, tmp_path / "run", 6)) == 0
    assert Segmenter.load(tmp_path / "run/model.safetensors").classes == ROOM_CLASSES


def test_a_folder_without_data_is_named(tmp_path, capsys):
    assert main(train("segmenter", tmp_path, tmp_path / "run", 1)) == 1
    assert f"{tmp_path} has no sequences" in capsys.readouterr().err
