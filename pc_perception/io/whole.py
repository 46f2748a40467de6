"""Files and bags that appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Write to the path that this gives. It takes the place of `path` if the block succeeds."""
    name, path = path.name, path.resolve()
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        yield (partial := Path(folder, name or path.name))
        if partial.is_dir() and path.is_dir():
            path.replace(Path(folder, f"{partial.name}.old"))
        partial.replace(path)


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; --overwrite replaces it")
