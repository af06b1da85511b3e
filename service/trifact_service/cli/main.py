"""The `trifact` command."""

import logging
import os
import signal
import sys
from typing import Annotated, Any

import typer

from trifact_service.cli import answers, listings, saving, servers, steering, trend_verbs, worst
from trifact_service.cli.fit.predicting import predict
from trifact_service.cli.fit.verb import fit
from trifact_service.cli.plugin_check import check_plugin
from trifact_service.common.problems import ServiceError
from trifact_service.common.process import configure_process

_VERBS: dict[str, list[Any]] = {
    "Run experiments": [
        steering.run,
        steering.list_,
        steering.show,
        steering.cancel,
        steering.resume,
        steering.extend,
        steering.rename,
        steering.spec,
        steering.delete,
        saving.reproduce,
    ],
    "Ask about the results": [
        answers.rates,
        answers.curve,
        answers.smallest_delta,
        answers.tightness,
        trend_verbs.decay,
        trend_verbs.thresholds,
        answers.compare,
        answers.timings,
        answers.summary,
        answers.trials,
        worst.counterexamples,
        answers.errors,
        saving.plot,
        saving.export,
        saving.replay,
    ],
    "What can be asked": [listings.kinds, listings.checks, listings.statistics, check_plugin],
    "Factorise a matrix of your own": [fit, predict],
    "Serve": [servers.serve, servers.scheduler, servers.head, servers.join],
}

app = typer.Typer(
    help="Check the recovery bounds of R = A S Bᵀ by Monte Carlo, and factorise matrices.\n\n"
    "Example: trifact run examples/lemma15.yaml",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, verbs in _VERBS.items():
    for verb in verbs:
        app.command(verb.__name__.strip("_").replace("_", "-"), rich_help_panel=panel)(verb)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # slow to load, and no other verb needs it here

        print(f"trifact {version('trifact')}")
        raise typer.Exit


@app.callback()
def _before_any_verb(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    configure_process(logging.WARNING)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # for an ASCII terminal
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, and clean up
    try:
        app()
    except BrokenPipeError:
        os._exit(0)  # the reader, such as `head`, has had enough
    except (ServiceError, ValueError, OSError) as error:
        text = str(error)
        if isinstance(error, OSError) and error.filename:
            text = f"{error.filename}: {error.strerror}"
        has_traceback = '\n  File "' in text
        sys.exit(f"trifact: {text if has_traceback else ' '.join(text.splitlines())}")
