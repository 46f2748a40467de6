import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pc_perception"
# A part may import those on lower rows only.
ROWS = [
    {"__main__"},
    {"cli"},
    {"bench"},
    {"ros", "training", "offline"},
    {"viewing"},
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


def test_the_page_of_parameters_is_up_to_date():
    command = [sys.executable, ROOT / "scripts" / "parameters_page.py"]
    page = (ROOT / "docs" / "parameters.md").read_text()
    assert subprocess.check_output(command, text=True) == page, "run `make docs`"


def test_every_link_of_the_manual_leads_somewhere():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md"):
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"


def test_every_shipped_model_is_small_and_has_a_card():
    models = list((ROOT / "models").glob("*.safetensors"))
    assert models
    for model in models:
        assert model.stat().st_size <= 5_000_000
        assert "non-commercial" in model.with_suffix(".md").read_text()
