"""The command line: parsing and printing only. A command's module is imported when it is called."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from posearena import __version__
from posearena.errors import InputError
from posearena.importing import uncollected
from posearena.processes import follow_parent

COMMANDS = {
    "demo": "compare the three paradigms on generated scenes; needs no data or download",
    "compare": "train, score and time each model of a recipe, and write the report",
    "fit": "train one model, and score it",
    "recipe": "print a shipped recipe, to copy and edit, or list them",
    "predict": "find the poses in an image, a folder, a video or an annotation file's images",
    "detect": "find the person boxes in an annotation file's images",
    "track": "give poses identities through a video",
    "export": "write a trained model as an ONNX file",
    "evaluate": "score any tool's results against the truth",
    "leaderboard": "score results onto a local board, or show its rankings",
    "data": "check, convert, generate or download labels, or suggest frames to label",
}


def _skip_last_collections() -> None:
    """They take a second, and only visit what torch imported."""
    gc.freeze()
    if "triton" in sys.modules:  # It would list its objects as leaks, below our last message.
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main(argv: Sequence[str] | None = None) -> None:
    """Run `posearena.cli.COMMAND.main(parser, arguments)`, and report a user's mistake plainly."""
    parser = argparse.ArgumentParser(
        prog="posearena",
        usage="posearena COMMAND ...",
        description="Train, compare and track multi-person pose estimators on equal terms.",
        epilog="commands:\n" + "\n".join(f"  {name:13}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"posearena {__version__}")
    parser.add_argument("command", choices=COMMANDS, help=argparse.SUPPRESS)
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    command_parser = argparse.ArgumentParser(
        prog=f"posearena {command}", description=COMMANDS[command], allow_abbrev=False
    )
    # As an exception, SIGTERM also stops child jobs and removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # NumPy's idle threads would wait busily for a tenth of a second, from its import on.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    follow_parent()
    atexit.register(_skip_last_collections)
    try:
        with uncollected():
            module = import_module(f"posearena.cli.{command}")
        module.main(command_parser, arguments[1:])
    except BrokenPipeError:
        sys.exit(1)  # The reader, such as `head`, has seen enough.
    except (InputError, OSError) as error:
        sys.exit(f"posearena {command}: {error}")
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "torchvision", "timm", "lightning"):
            raise
        sys.exit(
            f"posearena {command}: this needs {error.name}, which is not installed. Without it, "
            "`predict` and `track` take an exported .onnx model"
        )
    except KeyboardInterrupt:
        sys.exit(130)
