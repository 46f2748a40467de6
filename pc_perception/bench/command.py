"""Each model, through `pc-perception run`."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pc_perception.bench.inputs import Inputs
from pc_perception.bench.machine import peak_megabytes
from pc_perception.bench.settings import CASES, BenchSettings
from pc_perception.bench.timing import Table
from pc_perception.io.files import write_cloud


def report(inputs: Inputs, cases: Sequence[str], settings: BenchSettings) -> None:
    title = "The command line: one run, from starting Python to having written the file."
    table = Table(title, "Case         ", "Input    ", "Points   ", "Seconds", "Peak MB")
    with TemporaryDirectory() as folder:
        source, out = Path(folder, "in.npy"), Path(folder, "out.npy")
        for case in cases:
            stage, sensor, _ = CASES[case]
            options = {"out": out, "stage": stage, "sensor": sensor} | settings.of(case)
            arguments = [f"--{name}={value}" for name, value in options.items()]
            for size, (cloud, *_) in inputs.by_sensor[sensor].items():
                write_cloud(source, cloud)
                table.row(case, size, len(cloud), *_run([str(source), "--overwrite", *arguments]))


def _run(arguments: list[str]) -> tuple[float, float]:
    command, start, peak = (
        [sys.executable, "-m", "pc_perception", "run", *arguments],
        time.perf_counter(),
        0.0,
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.02)
    if process.returncode:
        raise ChildProcessError("`run` failed; its message is above")
    return time.perf_counter() - start, peak
