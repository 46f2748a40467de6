"""Each model, called from Python."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from statistics import median

from pc_perception.bench.inputs import Inputs
from pc_perception.bench.machine import peak_megabytes
from pc_perception.bench.settings import CASES, BenchSettings
from pc_perception.bench.timing import Table, by_stage, for_about
from pc_perception.cloud import Cloud
from pc_perception.presets import preset_settings
from pc_perception.stages import Stage, load_stage
from pc_perception.stopwatch import Stopwatch

# A call that takes longer is slowed little by being the first of its size.
LONG_CALL = 2.0


def report(inputs: Inputs, cases: Sequence[str], settings: BenchSettings) -> None:
    title = "The API: medians. The peak is that of the whole process, with its inputs."
    columns = (
        "Case         ",
        "Input    ",
        "Points   ",
        "Out      ",
        "ms    ",
        "Peak MB",
        "ms by stage",
    )
    table = Table(title, *columns)
    for case in cases:
        # A process for each, so that its peak is its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            for size, clouds in inputs.by_sensor[CASES[case].sensor].items():
                table.row(case, size, *process.submit(_measure, case, clouds, settings).result())


def _measure(case: str, clouds: list[Cloud], settings: BenchSettings) -> tuple:
    stage = _loaded(case, settings)

    def call(cloud: Cloud) -> tuple[int, int, float, dict[str, float]]:
        timed, start = Stopwatch(), time.perf_counter()
        made = len(stage(cloud, timed)[0])
        return len(cloud), made, 1000 * (time.perf_counter() - start), timed.seconds

    calls = [call(clouds[0])]
    if calls[0][2] < 1000 * LONG_CALL:
        calls = [call(cloud) for cloud in for_about(settings.seconds, clouds)]
    given, made, milliseconds, stages = zip(*calls, strict=True)
    medians = {name: 1000 * median(each[name] for each in stages) for name in stages[0]}
    sizes = round(median(given)), round(median(made))
    return *sizes, median(milliseconds), peak_megabytes(os.getpid()), by_stage(medians)


@cache
def _loaded(case: str, settings: BenchSettings) -> Stage:
    name, sensor, _ = CASES[case]
    stage = load_stage(name, preset_settings(sensor, **settings.of(case)))
    stage.warm_up()
    return stage
