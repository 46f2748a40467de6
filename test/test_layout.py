import ast
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from pc_perception.ros.settings import StartSettings, TopicSettings
from pc_perception.settings import PipelineSettings

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pc_perception"
# A part may import those on lower rows only.
ROWS = [
    {"__main__"},
    {"cli"},
    {"bench"},
    {"ros", "training"},
    {"stages"},
    {"__init__"},
    {"pipeline"},
    {"upsampling", "segmentation", "io"},
    {"model_file", "mounting", "presets"},
    {"layers"},
    {"ops"},
    {"cloud", "classes", "devices", "resources", "settings", "stopwatch", "workers"},
]
ROW_OF = {part: row for row, parts in enumerate(ROWS) for part in parts}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", ROW_OF)
def test_imports_point_one_way(part):
    paths = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    names = [name.split(".") for path in paths for name in imported_by(path)]
    ours = {name[1] for name in names if name[0] == "pc_perception"} - {part}
    assert paths
    assert not [other for other in ours if ROW_OF.get(other, ROW_OF["__init__"]) <= ROW_OF[part]]
    assert part == "ros" or "rclpy" not in {name[0] for name in names}
    assert part != "io" or ours <= {"cloud", "classes"}


def test_every_part_has_a_row():
    assert {path.stem for path in PACKAGE.iterdir()} - {"__pycache__"} == set(ROW_OF)


def modules_after(code):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


def test_the_command_line_starts_without_heavy_imports():
    assert not modules_after("import pc_perception.cli") & {"torch", "numba", "numpy", "rclpy"}


def test_training_needs_no_ros():
    parts = "segmenter_task upsampling.scan_task upsampling.object_task upsampling.evaluation"
    names = ", ".join(f"pc_perception.training.{part}" for part in parts.split())
    assert "rclpy" not in modules_after(f"import {names}")


@pytest.mark.parametrize("settings", [StartSettings, TopicSettings, PipelineSettings])
def test_the_manual_lists_every_parameter_as_declared(settings):
    page = (ROOT / "docs" / "ros.md").read_text()
    for each in fields(settings):
        default = "" if each.default in (None, "") else f"`{str(each.default).lower()}`"
        assert f"| `{each.name}` | {default} | {each.metadata['description']}" in page


def test_every_shipped_model_is_small_and_has_a_card():
    models = list((ROOT / "models").glob("*.safetensors"))
    assert models
    for model in models:
        assert model.stat().st_size <= 5_000_000
        assert "non-commercial" in model.with_suffix(".md").read_text()
