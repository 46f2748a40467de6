"""The user's own data: PLY or PCD files with a `label` field, beside a `classes.yaml`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from matplotlib import colormaps, colors

from pc_perception.classes import UNLABELLED, PointClass
from pc_perception.cloud import Cloud
from pc_perception.io import kitti, s3dis
from pc_perception.io.files import read_fields, to_cloud

CLASS_FILE = "classes.yaml"
SUFFIXES = ".ply", ".pcd"
VALIDATION_FOLDER = "validation"
EXAMPLE = "`2: {name: pallet, colour: orange, object: true}`"


def holds_labelled_files(folder: Path) -> bool:
    """Files with no class list count too, so that the error names what is missing."""
    if s3dis.find_rooms(folder) or kitti.find_scans(folder, labelled=False):
        return False
    return (folder / CLASS_FILE).exists() or bool(_cloud_files(folder))


class LabelledFiles:
    def __init__(self, folder: Path) -> None:
        self.class_file = folder / CLASS_FILE
        by_number = _read_classes(self.class_file)
        # Numbers that share a name are one class.
        by_name = {each.name: each for each in by_number.values()} | {UNLABELLED.name: UNLABELLED}
        self.classes = UNLABELLED, *(each for each in by_name.values() if each != UNLABELLED)
        self.label_of = {0: 0} | {
            number: self.classes.index(by_name[each.name]) for number, each in by_number.items()
        }
        if len(self.classes) < 3:
            raise ValueError(f"{self.class_file} must name at least two classes")

        paths = _cloud_files(folder)
        if not paths:
            raise FileNotFoundError(f"{folder} has no .ply or .pcd files")
        self.validation = [path for path in paths if folder / VALIDATION_FOLDER in path.parents]
        self.training = sorted(set(paths) - set(self.validation))

    def read(self, path: Path) -> Cloud:
        """`label` indexes `classes`. `instance` is None if the file has none."""
        fields = read_fields(path)
        if "label" not in fields:
            raise ValueError(f"{path} has no field `label`, only {', '.join(fields)}")
        numbers, number_of = np.unique(np.nan_to_num(fields["label"], nan=-1), return_inverse=True)
        if unknown := [n for n in numbers.tolist() if n >= 0 and n not in self.label_of]:
            raise ValueError(f"{path} has label {unknown[0]:g}, which {self.class_file} lacks")
        label = np.array([self.label_of.get(number, 0) for number in numbers.tolist()])
        return replace(to_cloud(fields), label=label[number_of]).returns()


def _cloud_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in SUFFIXES)


def _read_classes(path: Path) -> dict[int, PointClass]:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: it needs a line like {EXAMPLE} for each class")
    try:
        # Every value stays text, so that a class may be called `no` or `1e3`.
        entries = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(entries, dict):
        raise ValueError(f"{path} must have a line like {EXAMPLE} for each class")
    classes = {}
    for index, (number, entry) in enumerate(entries.items()):
        try:
            classes[int(number)] = _point_class(entry, colormaps["tab20"](2 * index % 19))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}: `{number}` is not like {EXAMPLE}: {error}") from error
    return dict(sorted(classes.items()))


def _point_class(entry: Any, spare_colour: Any) -> PointClass:
    entry = {"name": entry} if isinstance(entry, str) else dict(entry)
    name, is_object = entry.pop("name", ""), str(entry.pop("object", "false")).lower()
    colour = entry.pop("colour" if "colour" in entry else "color", spare_colour)
    if entry:
        raise ValueError(f"the keys are name, colour and object, not {next(iter(entry))}")
    if not name or not isinstance(name, str):
        raise ValueError("it has no name")
    if is_object not in ("true", "yes", "false", "no"):
        raise ValueError(f"object must be true or false, not {is_object}")
    shares: Any = [int(each) / 255 for each in colour] if isinstance(colour, list) else colour
    red, green, blue = (round(255 * share) for share in colors.to_rgb(shares))
    return PointClass(name, (red, green, blue), is_object in ("true", "yes"))
