"""`procab serve`."""

import gc
import logging
import os
from contextlib import suppress
from pathlib import Path

import click

import procab
from procab._util import InputError, Ledger, forget_stop_signal
from procab.cli import options
from procab.cli.progress import print_message

TOKEN_VARIABLE = "PROCAB_TOKEN"
# A server runs for long, so it collects garbage more often than the other commands do.
GC_THRESHOLD = 20_000


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            print_message(*record.getMessage().splitlines())


@click.command("serve")
@options.model
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="The address to listen on. 0.0.0.0 lets other machines ask.",
)
@click.option(
    "-p",
    "--port",
    type=click.IntRange(0, 65535),
    default=5000,
    metavar="N",
    help="The port to listen on. 0 takes a free one.  [default: 5000]",
)
@click.option(
    "--token-file",
    type=options.FILE,
    metavar="FILE",
    help="A file with the token that callers need for whatever is personal or changes anything.  "
    f"[default: the variable {TOKEN_VARIABLE}, if it is set]",
)
@click.option(
    "--allow-host",
    metavar="NAME",
    multiple=True,
    help="A name by which the server is reached, directly or through a proxy. Repeatable.",
)
@click.option(
    "--allow-origin",
    metavar="SITE",
    multiple=True,
    help="Another site whose pages may call the server, as in https://maps.example. Repeatable.",
)
@options.closures
@options.log_reading
@options.jobs
@click.option("-q", "--quiet", is_flag=True, help="Print only the address, and what goes wrong.")
def command(
    model_path: str,
    host: str,
    port: int,
    token_file: str | None,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    incidents: tuple[str, ...],
    close: list[str],
    reading: "procab.Reading",
    jobs: int | None,
    quiet: bool,
) -> None:
    """Answer apps and OSRM's clients over HTTP.

    The address is printed on standard output. A page to try the model is at /, and the JSON API is
    described at /api/openapi.json. If MODEL is replaced, the new one is taken up.

    By default only programs on this machine are answered. With a token, another --host or
    --allow-host, callers without the token get the shared model, and can change nothing.

    \b
      procab serve city.procab
      procab serve city.procab --host 0.0.0.0 --token-file token.txt
    """
    log = logging.getLogger("procab.server")
    log.addHandler(_MessageHandler())
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    ledger = Ledger()
    server = procab.serve(
        model_path,
        host=host,
        port=port,
        token=_read_token(token_file),
        allow_host=allow_host,
        allow_origin=allow_origin,
        incidents=incidents,
        close=close,
        reading=reading,
        jobs=jobs,
        ledger=ledger,
    )
    gc.set_threshold(GC_THRESHOLD)
    _allow_many_connections()
    with server:
        try:
            for note in ledger.notes:
                log.info(note)
            click.echo(server.url)
            server.wait()
        except KeyboardInterrupt:
            # A stop is this command's usual end. A second signal does not wait.
            forget_stop_signal()
            log.info("Stopping, once the requests under way are answered.")


def _allow_many_connections() -> None:
    """Raise the limit on open files, whose usual 1,024 would leave connections unanswered."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        _, highest = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (highest, highest))


def _read_token(path: str | None) -> str | None:
    if path is None:
        return os.environ.get(TOKEN_VARIABLE)
    try:
        return Path(path).read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"The file of the token cannot be read: {error.strerror}.") from error
