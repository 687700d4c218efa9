"""A run's progress on standard error: one live line on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.text import Text

from trialyard.cli.output.trial import VERDICT_STYLES
from trialyard.core.masking import printable
from trialyard.core.progress import Progress

_LOG_SECONDS = 10
_BAR_CELLS = 20


def progress_line(progress: Progress) -> Text:
    """Done, running, verdicts, rate and time left."""
    parts = [Text(f"{progress.done:,}/{progress.planned:,} done", "bold")]
    parts += [Text(f"{progress.running:,} running")] if progress.running else []
    parts += [
        Text(f"{n:,} {verdict}", style)
        for verdict, style in VERDICT_STYLES.items()
        if (n := progress.verdicts.get(verdict))
    ]
    parts += [Text(f"{progress.retries:,} retried")] if progress.retries else []
    parts += [Text(f"{progress.trials_per_minute:,.0f}/min")] if progress.trials_per_minute else []
    if progress.seconds_left and progress.done < progress.planned:
        parts.append(Text(f"{timedelta(seconds=round(progress.seconds_left))} left"))
    return Text(", ").join(parts) + Text(f"  {printable(progress.note)}" if progress.note else "", "yellow")


@contextmanager
def live_progress() -> Generator[Callable[[Progress], None]]:
    """Yields the function to call with each update. The last one stays on the screen."""
    console = Console(stderr=True, highlight=False)
    live = Live(console=console, auto_refresh=False, redirect_stdout=False)
    last, logged, logged_at = None, None, 0.0

    def log(progress: Progress) -> None:
        nonlocal logged, logged_at
        logged, logged_at = progress, time.monotonic()
        print(progress_line(progress).plain, file=sys.stderr, flush=True)

    def show(progress: Progress) -> None:
        nonlocal last
        last = progress
        if console.is_terminal:
            full = _BAR_CELLS * progress.done // max(progress.planned, 1)
            live.start()
            live.update(
                Text.assemble(("━" * full, "green"), ("━" * (_BAR_CELLS - full), "dim"), " ", progress_line(progress)),
                refresh=True,
            )
        elif not logged or time.monotonic() - logged_at > (
            1 if progress.note not in ("", logged.note) else _LOG_SECONDS
        ):
            log(progress)

    try:
        yield show
    finally:
        live.stop()
        if last and last != logged and not console.is_terminal:
            log(last)
