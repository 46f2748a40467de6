import csv
import os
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
from pc_perception.io.files import read_cloud
from pc_perception.model_file import save_model
from pc_perception.training import segmenter_task
from pc_perception.training.evaluation import score_segmenter
from pc_perception.training.settings import SegmenterVariant
from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street
from pc_perception.training.streets import training_scans

STORED = Path(__file__).with_name("stored")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
REPORTS_ITS_WEIGHTS = """
import os, pathlib, torch
from pc_perception.cli import main
from pc_perception.training import loop

def train(task, *rest, train=loop.train):
    train(task, *rest)
    weights = torch.nn.utils.parameters_to_vector(task.parameters()).detach()
    torch.save(weights, pathlib.Path(__file__).with_name(os.environ["RANK"] + ".pt"))

loop.train = train
raise SystemExit(main())
"""


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    """Small simulated scans in SemanticKITTI's layout."""
    root, rng = tmp_path_factory.mktemp("streets"), np.random.default_rng(0)
    for sequence in "00", "01", "08":
        cloud, ring = Lidar(columns=400, max_range=15, top=-8).scan(make_street(rng), rng)
        cloud = cloud[np.lexsort([np.arctan2(-cloud.xyz[:, 1], -cloud.xyz[:, 0]), ring])]
        path = root / "sequences" / sequence / "velodyne/000000.bin"
        path.parent.mkdir(parents=True)
        np.column_stack([cloud.xyz, cloud.intensity]).tofile(path)
        kitti.write_labels(kitti.label_path(path), cloud)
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


def test_workers_change_nothing_that_is_learned(streets, tmp_path):
    for workers in "0", "2":
        arguments = train("segmenter", streets, tmp_path / workers, 3, f"--workers={workers}")
        subprocess.check_call([sys.executable, "-m", "pc_perception", *arguments], timeout=120)
    alone, helped = (torch.load(tmp_path / workers / "checkpoint.pt") for workers in ("0", "2"))
    torch.testing.assert_close(helped["task"], alone["task"])


def test_another_run_does_not_overwrite_a_finished_one(streets, tmp_path, capsys):
    assert main(train("upsampler", streets, tmp_path, 2)) == 0
    before = (tmp_path / "model.safetensors").read_bytes()
    assert main(train("upsampler", streets, tmp_path, 3)) == 1
    assert "choose another folder" in capsys.readouterr().err
    assert (tmp_path / "model.safetensors").read_bytes() == before


def test_validation_scans_are_never_trained_on(streets):
    assert [scan.parents[1].name for scan in training_scans(streets, labelled=True)] == ["00", "01"]


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("rooms"), np.random.default_rng(0)
    folder = root / "Area_1/office_1/Annotations"
    folder.mkdir(parents=True)
    for name, low, high in (
        ("floor_1", (0, 0, 0), (1.4, 1.4, 0)),
        ("ceiling_1", (0, 0, 2.5), (1.4, 1.4, 2.5)),
        ("wall_1", (0, 0, 0), (1.4, 0, 2.5)),
        ("board_1", (0.5, 0.03, 1), (0.9, 0.03, 1.4)),
        ("stairs_1", (1, 1, 0), (1.2, 1.2, 0.2)),
    ):
        rows = rng.uniform((*low, 0, 0, 0), (*high, 255, 255, 255), (3000, 6))
        np.savetxt(folder / f"{name}.txt", rows)
    return root


@pytest.mark.parametrize("method", ["jsnet", "jsis3d"])
def test_either_method_learns_a_room(method, rooms, tmp_path):
    options = f"--method={method}", "--learning-rate=0.01", f"--device={DEVICE}"
    assert main(train("segmenter", rooms, tmp_path, 30, *options)) == 0
    segmenter = Segmenter.load(tmp_path / "model.safetensors", device=DEVICE)
    assert segmenter.classes == ROOM_CLASSES
    rows = score_segmenter(segmenter, rooms).per_class()
    assert min(rows["floor"]["IoU"], rows["ceiling"]["IoU"]) > 60


@pytest.mark.parametrize("method", ["jsnet", "jsis3d"])
def test_the_papers_network_learns(method, rooms, tmp_path, monkeypatch):
    """On two small blocks and with Adam, since a real step takes many seconds."""
    torch.manual_seed(0)
    monkeypatch.setattr(segmenter_task, "BLOCKS_PER_SCENE", 2)
    task = segmenter_task.SegmenterTask([rooms], SegmenterVariant(method, paper=True))
    task.model.config.block_points = task.model.config.sampled_points = 1024
    monkeypatch.setattr(task.scenes, "draw", lambda _: task.scenes.read(rooms / "Area_1/office_1"))
    batch = task.draw_batch(1, np.random.default_rng(0))
    optimiser, curve = torch.optim.Adam(task.parameters(), 0.003), []
    for _ in range(15):
        curve.append(task.losses(batch))
        sum(curve[-1].values()).backward()
        optimiser.step()
        optimiser.zero_grad()
    assert curve[-1]["pull"] + curve[-1]["push"] < (curve[0]["pull"] + curve[0]["push"]) / 2
    torch.optim.swa_utils.update_bn([batch.inputs], task.model)
    save_model(task.model, tmp_path / "model")
    segmenter = Segmenter.load(tmp_path / "model", device=DEVICE)
    label = segmenter.model(batch.inputs.to(DEVICE)).logits.argmax(dim=1).cpu() + 1
    assert (label == batch.label).float().mean() > 0.8
    assert score_segmenter(segmenter, rooms).per_class()["ceiling"]["IoU"] > 30


def test_two_processes_train_one_model_and_resume_it(streets, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    script = tmp_path / "each.py"
    script.write_text(REPORTS_ITS_WEIGHTS)
    for expected in "Wrote", "after step 3":
        printed = subprocess.check_output(
            [*torchrun, script, *train("segmenter", streets, tmp_path / "two", 3)],
            text=True,
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        )
        assert printed.count(expected) == 1
        first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
        assert first.equal(second)
    # The second process brought scans of its own.
    assert main(train("segmenter", streets, tmp_path / "one", 3)) == 0
    alone, both = (torch.load(tmp_path / run / "checkpoint.pt")["task"] for run in ("one", "two"))
    assert not alone["model.joint.embed.weight"].allclose(both["model.joint.embed.weight"], 0, 1e-4)


def test_evaluate_writes_labels_that_read_back_as_its_result(streets, segmenter, tmp_path, capsys):
    scan = streets / "sequences/08/velodyne/000000.bin"
    shutil.copytree(scan.parent, tmp_path / "11/velodyne")
    command = ["evaluate", "segmenter", str(tmp_path / "11"), f"--out={tmp_path / 'out'}"]
    assert main(command) == 0
    raw = np.fromfile(tmp_path / "out/sequences/11/predictions/000000.label", "<u4")
    expected = segmenter(read_cloud(scan))
    np.testing.assert_array_equal(kitti.LABEL_OF_RAW_ID[raw & 0xFFFF], expected.label)
    np.testing.assert_array_equal(raw >> 16, expected.instance)
    assert main(command) == 1
    assert "holds predictions already" in capsys.readouterr().err


def test_a_folder_without_data_is_named(tmp_path, capsys):
    assert main(train("segmenter", tmp_path, tmp_path / "run", 1)) == 1
    assert f"{tmp_path} has no sequences" in capsys.readouterr().err
