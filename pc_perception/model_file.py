"""A model is one safetensors file that carries its own kind, configuration and format version."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import safetensors
import safetensors.torch
import torch

from pc_perception import resources
from pc_perception.devices import checked_device
from pc_perception.layers import fold_for_inference

FORMAT_VERSION = 2


class Model(torch.nn.Module):
    """A network that can be rebuilt from its `config`, a dataclass of plain values."""

    kind: ClassVar[str]
    config_class: ClassVar[type]
    config: Any


SomeModel = TypeVar("SomeModel", bound=Model)


def save_model(model: Model, path: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "kind": model.kind,
        "config": json.dumps(asdict(model.config)),
        "checksum": _checksum(weights),
    }
    partial = path.with_suffix(".partial")
    partial.write_bytes(safetensors.torch.save(weights, metadata))
    partial.replace(path)


def load_model(
    expected: type[SomeModel] | tuple[type[SomeModel], ...], name: str | os.PathLike[str]
) -> SomeModel:
    """Read a shipped model by name, or any by path."""
    kinds = {each.kind: each for each in (expected if isinstance(expected, tuple) else [expected])}
    path = resources.find(name, "models", ".safetensors")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise ValueError("it comes from a newer pc_perception")
        if metadata["kind"] not in kinds:
            raise ValueError(f"it holds a {metadata['kind']} model")
        weights = safetensors.torch.load_file(path)
        if metadata["checksum"] != _checksum(weights):
            raise ValueError("its weights are damaged")
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError("some of its weights are not finite")
        kind = kinds[metadata["kind"]]
        model = kind(kind.config_class(**json.loads(metadata["config"])))
        model.load_state_dict(weights)
    except KeyError as error:
        raise ValueError(f"{path} is no pc_perception model: its metadata lacks {error}") from error
    except (safetensors.SafetensorError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"cannot load {path} as a {' or '.join(kinds)} model: {error}") from error
    return model


def _checksum(weights: dict[str, torch.Tensor]) -> str:
    data = b"".join(weights[name].numpy().tobytes() for name in sorted(weights))
    return hashlib.sha256(data).hexdigest()


def for_inference(model: SomeModel, device: str) -> SomeModel:
    fold_for_inference(model.eval())
    return model.requires_grad_(False).to(checked_device(device))
