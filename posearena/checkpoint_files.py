"""A checkpoint as a file: its format's version, and reading any released one."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from posearena import __version__
from posearena.errors import InputError
from posearena.migration import upgraded
from posearena.settings import plain

FORMAT_VERSION = 4
_DAMAGE = (
    pickle.PickleError,
    AttributeError,
    RuntimeError,
    OSError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
)


def stamped(header: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's settings as plain values, with the versions that wrote them."""
    return {"format_version": FORMAT_VERSION, "posearena": __version__} | plain(header)


def read_checkpoint(path: Path | str) -> dict[str, Any]:
    """All that a checkpoint of any format holds, with its header as today's format has it."""
    try:
        content = torch.load(path, "cpu", weights_only=True)
        if (version := content["format_version"]) <= FORMAT_VERSION:
            keys = "model", "skeleton", "testing", *filter(content.get, ("trunk", "optimizer"))
            header = upgraded({key: content[key] for key in keys if key in content}, version)
            return content | {key: header[key] for key in keys}
    except FileNotFoundError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a posearena model.ckpt") from error
    raise InputError(f"{path} was written by a later posearena; upgrade to open it")
