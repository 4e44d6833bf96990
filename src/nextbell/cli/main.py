"""The `nextbell` command."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from nextbell import __version__
from nextbell.cli import arguments
from nextbell.core.errors import UserError
from nextbell.core.own_code import ignore_current_folder
from nextbell.core.progress import notice, show_log

COMMANDS = {
    "train": "one run, or a sweep with -m",
    "report": "one report from runs and sweeps",
    "reproduce": "the sweeps behind a paper's tables, beside the published figures",
    "audit": "test a configuration for look-ahead, stage by stage",
    "score": "judge forecasts made by any other tool",
    "factors": "screen the features of a configuration, with no model",
    "predict": "the forecast after the last known bar",
    "inspect": "how a price file reads",
    "cache": "show or clear the cache of stage results",
}


def console(argv: Sequence[str] | None = None) -> int:
    """`main`, for a process that does nothing else: the installed `nextbell` program."""
    # The libraries make millions of objects that live until the exit. Searching those for garbage
    # would take a tenth of a short command's time.
    gc.set_threshold(1_000_000, 50, 100)
    # OpenBLAS starts its threads anew after each fork, and by default they spin before they sleep.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")  # As a power of 2, in clock cycles.
    ignore_current_folder()
    # `kill`, `timeout` and a scheduler then stop it as Ctrl-C does, with its scratch files removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main(argv)
    # torch's CUDA build loads Triton, which prints every object that was not freed at the exit.
    if "triton" not in sys.modules:
        gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 on success, 1 for a failed job or look-ahead found, and 2 for a user's mistake."""
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe takes only its own code page, which may lack the letters of a name.
            stream.reconfigure(errors="backslashreplace")
    name, args = _parse(words)
    show_log()
    try:
        return int(import_module(f"nextbell.cli.{name}").run(args))
    except UserError as error:
        notice(f"Error: {error}")
    except BrokenPipeError:  # The reader has had enough, as `head` has after ten lines.
        # Python flushes stdout at the exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # What a shell reports for a program that SIGPIPE ended.
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        notice(f"Error: {error.strerror or error}{where}.")
    except MemoryError as error:
        notice(f"Error: Memory ran out. Choose smaller sizes, or fewer workers. {error}".strip())
    except KeyboardInterrupt as interrupt:
        # Only the code that was stopped knows what is kept, and it says so in a note.
        notice(" ".join(["Stopped.", *getattr(interrupt, "__notes__", [])]))
        return 130
    return 2


def _parse(words: list[str]) -> tuple[str, argparse.Namespace]:
    """The command's name, and its own arguments."""
    parser = argparse.ArgumentParser(
        prog="nextbell",
        description="Stock forecasting experiments without look-ahead.",
        epilog="commands:\n" + "\n".join(f"  {name:<11}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        usage="nextbell COMMAND [--help] ...",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    name = parser.parse_args(words[:1] or ["--help"]).command
    own = argparse.ArgumentParser(prog=f"nextbell {name}", description=COMMANDS[name])
    if name == "train":
        arguments.train(own, words)
    else:
        getattr(arguments, name)(own)
    return name, own.parse_intermixed_args(words[1:])
