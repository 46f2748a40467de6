"""From the user's labelled files to a running model."""

import numpy as np
import pypcd4
import pytest

from pc_perception import Cloud, Pipeline, Segmenter, read_cloud
from pc_perception.classes import UNLABELLED, PointClass
from pc_perception.cli import main
from pc_perception.io.labelled_files import LabelledFiles
from pc_perception.training.own_clouds import OwnClouds

CLASSES = """\
0: {name: floor, colour: [90, 90, 90]}
4: {name: crate, colour: orange, object: true}
7: {name: ball, colour: "#00ff80", object: true}
"""
PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "u2": "ushort", "i4": "int"}


def yard(seed):
    """A floor with two crates and two balls, as the fields of a file."""
    rng = np.random.default_rng(seed)
    parts = [(rng.uniform(-1.5, 1.5, (6000, 3)) * (1, 1, 0.005), 0)]
    corners = rng.permutation([(-0.8, -0.8), (-0.8, 0.8), (0.8, -0.8), (0.8, 0.8)])
    for corner, label, norm in zip(corners, (4, 4, 7, 7), (np.inf, np.inf, 2, 2), strict=True):
        surface = rng.normal(size=(1500, 3))
        surface *= 0.3 / np.linalg.norm(surface, norm, axis=1, keepdims=True)
        parts.append((surface + np.append(corner, 0.3 if label == 4 else 0.9), label))
    x, y, z = (np.vstack([xyz for xyz, _ in parts]) - (0, 0, 1.5)).astype("f4").T
    counts = [len(xyz) for xyz, _ in parts]
    label, instance = np.repeat([[label for _, label in parts], range(5)], counts, axis=1)
    return {"x": x, "y": y, "z": z, "label": label.astype("i4"), "instance": instance.astype("i4")}


def write(path, fields, encoding="binary"):
    path.parent.mkdir(exist_ok=True)
    columns = list(fields.values())
    if path.suffix.lower() == ".pcd":
        cloud = pypcd4.PointCloud.from_points(columns, list(fields), [c.dtype for c in columns])
        cloud.save(path, pypcd4.Encoding(encoding))
        return path
    form = "ascii" if encoding == "ascii" else "binary_little_endian"
    header = f"ply\nformat {form} 1.0\nelement vertex {len(columns[0])}\n"
    header += "".join(f"property {PLY_TYPES[c.dtype.str[1:]]} {n}\n" for n, c in fields.items())
    rows = np.rec.fromarrays(columns)
    text = "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist())
    body = text.encode() if encoding == "ascii" else rows.tobytes()
    path.write_bytes(f"{header}end_header\n".encode() + body)
    return path


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["a.ply", "b.PCD", "validation/c.pcd"]):
        write(tmp_path / "yards" / name, yard(seed))
    (tmp_path / "yards/classes.yaml").write_text(CLASSES)
    return tmp_path / "yards"


def train(folder, *options):
    return main(["train", "segmenter", str(folder), f"--out={folder.parent / 'run'}", *options])


def test_own_classes_train_evaluate_and_run(folder, capsys):
    assert train(folder, "--init=jsnet-indoor", "--steps=80") == 0
    model = folder.parent / "run/model.safetensors"
    assert main(["evaluate", "segmenter", str(folder), f"--model={model}"]) == 0
    summary = dict(line.rsplit(None, 1) for line in capsys.readouterr().out.splitlines()[-10:])
    assert float(summary["mIoU"]) > 85
    assert float(summary["mRec"]) == 100

    pipeline = Pipeline.load("depth", model=str(model))
    assert pipeline.classes[2:] == (("crate", (255, 165, 0), True), ("ball", (0, 255, 128), True))
    result = pipeline(Cloud(read_cloud(folder / "validation/c.pcd").xyz))
    assert not result.instance[result.label == 1].any()
    assert (np.bincount(result.instance)[1:] > 1000).sum() == 4


@pytest.mark.parametrize("method", ["jsnet", "jsis3d"])
def test_a_new_network_takes_its_scale_from_the_files_or_the_option(folder, method):
    assert train(folder, f"--method={method}", "--steps=1", "--voxel-size=0.12") == 0
    config = Segmenter.load(folder.parent / "run/model.safetensors").model.config
    assert (config.voxel_size, config.embedding_unit) == pytest.approx((0.12, 0.6))


def test_a_class_that_the_first_model_knows_keeps_its_weights(folder):
    assert train(folder, "--init=jsnet-indoor", "--steps=1", "--learning-rate=0") == 0
    before, after = (
        Segmenter.load(name).model.joint.classify.weight
        for name in ("jsnet-indoor", folder.parent / "run/model.safetensors")
    )
    assert after[0].equal(before[1])


def test_a_run_does_not_resume_with_other_classes(folder, capsys):
    assert train(folder, "--steps=1") == train(folder, "--steps=1") == 0
    (folder / "classes.yaml").write_text(CLASSES + "2: pallet\n")
    assert train(folder, "--steps=1") == 1
    assert "choose another folder" in capsys.readouterr().err


def test_objects_are_made_up_for_files_that_mark_none(folder):
    fields = yard(0)
    truth = fields.pop("instance")
    found = OwnClouds([folder]).read(write(folder / "a.ply", yard(0)))
    made_up = OwnClouds([write(folder / "a.ply", fields).parent]).read(folder / "a.ply")
    np.testing.assert_array_equal(found.instance, truth)
    assert np.unique([made_up.instance, truth], axis=1).shape[1] == len(set(made_up.instance)) == 5


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("a.ply", "ascii"), ("a.ply", "binary"), ("a.pcd", "ascii"), ("a.pcd", "binary_compressed")],
)
def test_files_from_labelling_tools_read_like_ours(folder, name, encoding):
    clean = yard(0)
    theirs = {axis: clean[axis].astype("f8") for axis in "xyz"}
    theirs |= {"scalar_Class": clean["label"].astype("f4"), "object": clean["instance"] - 1}
    theirs |= {name: np.full(12000, 257 * 9, "u2") for name in ("red", "green", "blue")}
    files = LabelledFiles(folder)
    expected, read = (
        files.read(folder / "a.ply"),
        files.read(write(folder / name, theirs, encoding)),
    )
    np.testing.assert_allclose(read.xyz, expected.xyz, atol=1e-6)
    np.testing.assert_equal([read.label, read.instance], [expected.label, expected.instance])
    assert (read.rgb == 9).all()


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
@pytest.mark.parametrize("name", ["a.ply", "a.pcd"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, encoding):
    whole = write(tmp_path / name, yard(0), encoding).read_bytes()
    (tmp_path / name).write_bytes(whole[: whole.rindex(b"\n", 0, len(whole) // 2) + 1])
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        read_cloud(tmp_path / name)


def test_map_coordinates_are_refused_rather_than_rounded(tmp_path):
    far = {axis: np.array([5_400_000.123, 5_400_000.2]) for axis in "xyz"}
    with pytest.raises(ValueError, match="subtract its centre"):
        read_cloud(write(tmp_path / "a.ply", far))


def test_names_stay_text_and_may_merge_or_hide_labels(folder):
    (folder / "classes.yaml").write_text("0: unlabelled\n4: no\n7: no\n9: 1e3\n")
    files = LabelledFiles(folder)
    assert [each.name for each in files.classes] == [UNLABELLED.name, "no", "1e3"]
    assert np.bincount(files.read(folder / "a.ply").label).tolist() == [6000, 6000]
    assert all(isinstance(each, PointClass) and not each.is_object for each in files.classes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "classes.yaml is missing"),
        ("- floor\n- crate\n", "must have a line like"),
        ("0: floor\n4: crate\n", "a.ply has label 7"),
        (CLASSES.replace("object", "objet"), "not objet"),
        (CLASSES.replace("orange", "ornage"), "ornage"),
        (CLASSES.replace("90]", "900]"), "`0` is not like"),
    ],
)
def test_a_bad_class_list_is_refused_with_the_cause(folder, text, cause, capsys):
    (folder / "classes.yaml").unlink()
    if text:
        (folder / "classes.yaml").write_text(text)
    assert train(folder) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.ply", "a.pcd"])
def test_text_files_may_have_windows_line_ends_and_padding(tmp_path, name):
    path = write(tmp_path / name, yard(0), "ascii")
    clean = read_cloud(path)
    path.write_bytes(path.read_bytes().replace(b"\n", b" \r\n") + b"  \r\n")
    np.testing.assert_equal(read_cloud(path).arrays(), clean.arrays())
