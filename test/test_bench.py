import subprocess
import sys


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
