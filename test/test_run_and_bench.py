import subprocess
import sys

import numpy as np
import pytest

from pc_perception import Pipeline, read_cloud, write_cloud
from pc_perception.cli import main


@pytest.fixture
def files(scan, tmp_path):
    write_cloud(tmp_path / "in.npy", scan[scan.xyz[:, 0] > 10])
    return tmp_path / "in.npy", tmp_path / "out.npy"


@pytest.mark.parametrize(("options", "settings"), [([], {}), (["--ratio=2"], {"ratio": 2})])
def test_run_gives_what_the_api_gives(files, options, settings):
    source, out = files
    assert main(["run", str(source), f"--out={out}", *options]) == 0
    expected = Pipeline.load("lidar", **settings)(read_cloud(source))
    np.testing.assert_equal(read_cloud(out).arrays(), expected.arrays())
    assert set(out.parent.iterdir()) == set(files)


def test_run_overwrites_only_when_asked(files, capsys):
    source, out = files
    out.write_text("precious")
    command = ["run", str(source), f"--out={out}", "--stage=upsample"]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert out.read_text() == "precious"
    assert main([*command, "--overwrite"]) == 0
    assert read_cloud(out).label is None


def test_bench_fills_every_table():
    command = [sys.executable, "-m", "pc_perception", "bench", "--cases=lidar", "--frames=2"]
    printed = subprocess.check_output([*command, "--seconds=0", "--most-points=2000"], text=True)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines()]
    named = [row for row in rows if row]
    api, command_line, live, node = (row for row in named if row[0] == "lidar")
    assert api[2] == command_line[2] == "2,000"
    assert "segment" in api[-1]
    assert (live[3], "publish" in live[-1]) == ("1/1", True)
    assert min(float(each) for each in (api[4], command_line[3], command_line[4], node[1])) > 0
    assert {"Segmenter", "Pipeline", "mean shift of 4,096 × 5"} <= {row[0] for row in named}
