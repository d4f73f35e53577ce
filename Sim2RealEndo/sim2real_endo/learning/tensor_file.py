"""Tensors and JSON in one safetensors file, which cannot run code and shows any damage."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from sim2real_endo.errors import UserError
from sim2real_endo.storage import atomic_path

FORMAT_VERSION = 1
_KEY = "sim2real_endo"


def host_copy(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }


def _sha256(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _header_sha256(header: Mapping[str, Any]) -> str:
    covered = {name: value for name, value in header.items() if name != "header_sha256"}
    return hashlib.sha256(json.dumps(covered).encode()).hexdigest()


def write_tensor_file(path: Path, kind: str, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    tensors = host_copy(tensors)
    header = {**metadata, "format_version": FORMAT_VERSION, "kind": kind, "tensors_sha256": _sha256(tensors)}
    header["header_sha256"] = _header_sha256(header)
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(safetensors.torch.save(tensors, {_KEY: json.dumps(header, allow_nan=False)}))
        file.flush()
        os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.


def read_header(path: Path, kind: str) -> dict[str, Any]:
    path.open("rb").close()  # safetensors words a missing permission as a missing file.
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get(_KEY, "{}"))
    except (safetensors.SafetensorError, ValueError):
        raise _damaged(path, kind) from None
    if not isinstance(header, dict) or header.get("kind") != kind:
        raise UserError(f"{path} is not a Sim2RealEndo {kind}. Give the {kind}.safetensors that `train` wrote.")
    if header.get("format_version") != FORMAT_VERSION:
        raise UserError(f"{path} has a format that this release cannot read. Update Sim2RealEndo.")
    if header.get("header_sha256") not in (None, _header_sha256(header)):
        raise _damaged(path, kind)
    return header


def read_tensor_file(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    read_header(path, kind)
    # One opening gives both, as a running job may replace the file. The copy frees it, which Windows needs for that.
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()[_KEY])
        tensors = host_copy({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    if _sha256(tensors) != header.get("tensors_sha256"):
        raise _damaged(path, kind)
    return tensors, header


def _damaged(path: Path, kind: str) -> UserError:
    return UserError(f"{path} is damaged, or is not a {kind} file. Restore it from a copy, or train again.")
