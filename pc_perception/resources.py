"""Finds the shipped `config/` and `models/` folders, however the package was installed."""

import os
from pathlib import Path


def shipped(folder: str) -> Path:
    package = Path(__file__).resolve().parent
    checkout = [package.parent] if (package.parent / "package.xml").exists() else []
    # pip and colcon both put the data under the install prefix, some levels above the code.
    installed = [prefix / "share" / "pc_perception" for prefix in package.parents]
    for root in checkout + installed:
        if (root / folder).is_dir():
            return root / folder
    raise FileNotFoundError(f"the package was installed without its {folder}/ folder")


def shipped_names(folder: str, suffix: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped(folder).glob(f"*{suffix}"))}


def find(name: str | os.PathLike[str], folder: str, suffix: str) -> Path:
    """The shipped file of that name, or else the file at that path."""
    names = shipped_names(folder, suffix)
    path = names.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise FileNotFoundError(f"'{name}' is neither a file nor one of {', '.join(names)}")
    return path
