"""Stopping a command that has processes to end or results to write."""

import signal

import click


def treat_sigterm_as_interrupt() -> None:
    """Until the running command ends, SIGTERM unwinds it as Ctrl-C does."""
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, earlier_handler))
