"""The command that goes on from a finished run, when more training is asked of that run."""

import argparse
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from posearena.cli.options import SHORTCUTS
from posearena.errors import FinishedError, InputError

_FLAGS = {key: flag for flag, key, *_ in SHORTCUTS}
_REPLACED = re.compile(r"--(models\.[^.]+\.)?(budget\.)?(minutes|steps|epochs|init|out)")


@contextmanager
def offering_to_go_on(
    parser: argparse.ArgumentParser, arguments: list[str], out: Path
) -> Iterator[None]:
    try:
        yield
    except FinishedError as error:
        base = out if out.name not in ("", "..") else out.resolve()
        names = (base.with_name(f"{base.name}-{number}") for number in count(2))
        new = {_FLAGS.get(key, f"--{key}"): value for key, value in error.overrides.items()}
        new["--out"] = next(path for path in names if not path.exists())
        kept = _kept(arguments)
        command = shlex.join([*kept, *(str(word) for pair in new.items() for word in pair)])
        raise InputError(
            f"{error.reason}. To go on from its weights, run:\n  {parser.prog} {command}"
        ) from None


def _kept(arguments: list[str]) -> Iterator[str]:
    """All but the budget, the start and the output, each of which has one value."""
    rest = iter(arguments)
    for argument in rest:
        flag, joined, _ = argument.partition("=")
        if not _REPLACED.fullmatch(flag):
            yield argument
        elif not joined:
            next(rest)
