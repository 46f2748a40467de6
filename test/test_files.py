import subprocess
import sys

import numpy as np
import pytest

from pc_perception import read_cloud, write_cloud
from pc_perception.cloud import Cloud

WRITTEN = [(f"a.{suffix}", None) for suffix in ("pcd", "ply", "xyz", "csv", "txt", "NPY", "PLY")]
WRITTEN += [("a.pcd", "ascii"), ("a.pcd", "binary_compressed"), ("a.ply", "ascii")]
XYZ, BRIGHT = [[1.5, -2.25, 3], [4, 5.5, -6e-3]], [7, 0.5]


def full_cloud(size):
    rng = np.random.default_rng(0)
    xyz, bright = rng.uniform(1, 90, (size, 3)), rng.uniform(1, 9, size)
    xyz[3::7] = np.nan
    rgb, label = rng.integers(0, 256, (size, 3)), rng.integers(0, 20, size)
    return Cloud(xyz, bright, rgb, label > 9, label, 2**31 - 1 - label, np.full(size, 0.5))


@pytest.mark.parametrize("size", [1, 300])
@pytest.mark.parametrize(("name", "encoding"), WRITTEN)
def test_a_written_cloud_keeps_every_field(tmp_path, name, encoding, size):
    write_cloud(tmp_path / name, full_cloud(size), encoding)
    np.testing.assert_equal(read_cloud(tmp_path / name).arrays(), full_cloud(size).arrays())
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(("name", "encoding"), WRITTEN)
def test_an_empty_cloud_can_be_written_and_read(tmp_path, name, encoding):
    write_cloud(tmp_path / name, full_cloud(0), encoding)
    assert len(read_cloud(tmp_path / name)) == 0


@pytest.mark.parametrize(("name", "encoding"), WRITTEN)
def test_a_truncated_file_is_refused(tmp_path, name, encoding):
    write_cloud(path := tmp_path / name, full_cloud(300), encoding)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=rf"{name}: .*cut short"):
        read_cloud(path)


@pytest.mark.parametrize("name", ["a.bin", "a.pcd.bin"])
def test_a_bin_holds_a_scan_and_refuses_to_lose_more(tmp_path, name):
    scan = Cloud(full_cloud(300).xyz, full_cloud(300).intensity).returns()
    write_cloud(tmp_path / name, scan)
    with pytest.raises(ValueError, match=r"cannot hold .*label"):
        write_cloud(tmp_path / name, full_cloud(9))
    for path in tmp_path / name, (tmp_path / name).with_name("renamed.BIN"):
        (tmp_path / name).rename(path)
        np.testing.assert_equal(read_cloud(path).arrays(), scan.arrays())
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(ValueError, match="cut short"):
        read_cloud(path)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2.25 3 7\n4 5.5 -6e-3 0.5",
        "\ufeffx,y,z,intensity\r\n1.5,-2.25,3,7\r\n\r\n4,5.5,-0.006,0.5\r\n,,,\r\n",
        "Scan of the yard, 3 May\n\n  1.5\t-2.25\t3\t7\n# moved\n4\t5.5\t-0.006\t.5\n",
        "sep=;\nX (m);Y (m);Z (m);Intensity\n1,5;-2,25;3;7\n4;5,5;-0,006;0,5\n",
        '"id","note","i","z","y","x"\n1,"a, b",7,3,-2.25,1.5\n2,c,0.5,-0.006,5.5,4\n',
        "//X Y Z Scalar_intensity\n2\n1.5 -2.25 3 7\n4 5.5 -0.006 0.5\n",
        "Columns are x y z and more\n1.5, -2.25, 3, 7,\n4, 5.5, -0.006, 0.5,\n",
        '"1,5","-2,25","3","7"\r"4","5,5","-0,006","0,5"\r',
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "a.CSV").write_bytes(text.encode())
    np.testing.assert_equal(read_cloud(tmp_path / "a.CSV").arrays(), Cloud(XYZ, BRIGHT).arrays())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,z\n1,2,3\n4,five,6\n7,8,9\n", "line 3 .*4,five,6"),
        ("1,2,3\n4,5,5,6\n7,8,9\n", "line 2"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2 does not have the 3 columns"),
        ("lat,lon,alt\n49.1,8.4,112\n", "must name x, y and z"),
        ("x,y,z,X\n1,2,3,4\n", "two of its columns mean x"),
        ("X (cm),Y (cm),Z (cm)\n1,2,3\n", "must be in metres"),
        ("1 2\n3 4\n", "no rows of x y z"),
        ("456000.123 5428000.456 112\n", "too far out"),
        ("", "empty"),
    ],
)
def test_text_that_is_unclear_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.xyz").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_cloud(tmp_path / "a.xyz")


def test_columns_without_names_are_a_colour_only_if_they_look_like_one(tmp_path):
    for extra, rgb in ([[0, 128, 255]] * 2, [[0, 128, 255]] * 2), ([[0, 0, 1]] * 2, None):
        np.save(tmp_path / "a.npy", np.hstack([XYZ, extra]))
        np.testing.assert_equal(
            read_cloud(tmp_path / "a.npy").arrays(), Cloud(XYZ, rgb=rgb).arrays()
        )


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_a_ply_as_pcl_writes_it_has_more_than_vertices(tmp_path, encoding):
    header = f"ply\nformat {encoding} 1.0\ncomment caf\xe9\nelement vertex 2\n"
    header += "".join(f"property float32 {axis}\n" for axis in "xyz")
    header += "element face 0\nelement camera 1\nproperty float view_px\nend_header\n"
    text, numbers = b"1.5 -2.25 3 \n4 5.5 -0.006\n0\n", np.append(XYZ, 0).astype(">f4").tobytes()
    content = header.replace("\n", "\r\n").encode("latin-1") + (
        text if encoding == "ascii" else numbers
    )
    (tmp_path / "a.ply").write_bytes(content)
    np.testing.assert_equal(read_cloud(tmp_path / "a.ply").arrays(), Cloud(XYZ).arrays())


PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {0}\nPOINTS {0}\nDATA {1}\n"
PLY = "ply\nformat {1} 1.0\nelement vertex {0}\nproperty float x\nend_header\n"
UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from pc_perception.cli import main
assert all(main(["run", path, "--out=out.pcd"]) == 1 for path in sys.argv[1:])
assert "torch" not in sys.modules
"""


def test_files_past_the_limit_are_refused_without_being_read(tmp_path):
    for encoding in "ascii", "binary", "binary_compressed":
        (tmp_path / f"{encoding}.pcd").write_text(PCD.format(10**9, encoding))
    for encoding in "ascii", "binary_little_endian":
        (tmp_path / f"{encoding}.ply").write_text(PLY.format(10**9, encoding))
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "f8", (10**8, 3))
    with (tmp_path / "a.bin").open("wb") as file:
        file.truncate(16 * 10**9)
    paths = list(tmp_path.iterdir())
    command = [sys.executable, "-c", UNDER_A_CAP, *paths]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr.count("the limit is 50,000,000") == len(paths)


def test_text_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pc_perception.io.text.MOST_POINTS", 5)
    (tmp_path / "a.xyz").write_text("1 2 3\n" * 6)
    with pytest.raises(ValueError, match="limit"):
        read_cloud(tmp_path / "a.xyz")
