"""How the command ends: every fault that the user can fix is one line, and a signal leaves valid files."""

import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from da_tracker.cli.options import command
from da_tracker.errors import TrackerError, without_secrets

_NO_MEMORY = re.compile("bad_alloc|Failed to allocate|can't allocate memory|can't start new thread")
"""How ONNX Runtime, OpenCV, torch and threading say it."""


def main() -> None:
    try:
        with _ending_as_on_ctrl_c():
            command.main(prog_name="da-tracker", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except click.Abort:
        _fail("stopped", 130)
    except TrackerError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}", 1)
    except Exception as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        _fail("out of memory: track fewer targets at a time, or allow the process more", 1)


@contextmanager
def _ending_as_on_ctrl_c() -> Iterator[None]:
    """When the process is told to end, or its terminal closes. Under nohup the latter stays ignored."""

    def stop(*_: object) -> None:
        for number in endings:  # a second signal must not break off the closing of files
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    endings = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in endings:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in endings:
            signal.signal(number, signal.SIG_DFL)


def _fail(message: str, status: int) -> None:
    for argument in sorted(sys.argv[1:], key=len, reverse=True):  # a URL may have been typed in any place
        value = argument.partition("=")[2] if argument.startswith("--") else argument.strip()
        if (shown := without_secrets(value)) != value:
            for spelling in value, repr(value)[1:-1], str(Path(value)):
                message = message.replace(spelling, shown)
    with suppress(OSError):  # the terminal may be gone
        click.echo(f"da-tracker: {message}", err=True)
    sys.exit(status)
