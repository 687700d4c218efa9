"""A run's progress on standard error: one live line on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.text import Text

from trialyard.cli.output.layout import VERDICT_STYLES
from trialyard.core.masking import printable
from trialyard.core.progress import Progress

_LOG_SECONDS = 10
_BAR_CELLS = 20


def _progress_line(progress: Progress) -> Text:
    parts = [Text(f"{progress.done:,}/{progress.planned:,} done", "bold")]
    if progress.running:
        parts.append(Text(f"{progress.running:,} running"))
    for verdict, style in VERDICT_STYLES.items():
        if progress.verdicts.get(verdict):
            parts.append(Text(f"{progress.verdicts[verdict]:,} {verdict}", style))
    if progress.retries:
        parts.append(Text(f"{progress.retries:,} retried"))
    if progress.trials_per_minute:
        parts.append(Text(f"{progress.trials_per_minute:,.0f}/min"))
    if progress.seconds_left and progress.done < progress.planned:
        parts.append(Text(f"{timedelta(seconds=round(progress.seconds_left))} left"))
    note = f"  {printable(progress.note)}" if progress.note else ""
    return Text(", ").join(parts) + Text(note, "yellow")


class _Bar:
    """Progress on a terminal."""

    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)

    def show(self, progress: Progress) -> None:
        full = _BAR_CELLS * progress.done // max(progress.planned, 1)
        line = Text.assemble(("━" * full, "green"), ("━" * (_BAR_CELLS - full), "dim"), " ", _progress_line(progress))
        self._live.start()
        self._live.update(line, refresh=True)

    def close(self) -> None:
        self._live.stop()


class _Log:
    """Progress in a log. A new note is written sooner than new counts are."""

    def __init__(self) -> None:
        self._latest: Progress | None = None
        self._written: Progress | None = None
        self._written_at = 0.0

    def show(self, progress: Progress) -> None:
        self._latest = progress
        if self._written:
            has_news = progress.note not in ("", self._written.note)
            pause_seconds = 1 if has_news else _LOG_SECONDS
            if time.monotonic() - self._written_at <= pause_seconds:
                return
        self._write(progress)

    def close(self) -> None:
        if self._latest and self._latest != self._written:
            self._write(self._latest)

    def _write(self, progress: Progress) -> None:
        self._written = progress
        self._written_at = time.monotonic()
        print(_progress_line(progress).plain, file=sys.stderr, flush=True)


@contextmanager
def live_progress() -> Generator[Callable[[Progress], None]]:
    """Yields the function to call with each update. The last one stays on the screen."""
    console = Console(stderr=True, highlight=False)
    display = _Bar(console) if console.is_terminal else _Log()
    try:
        yield display.show
    finally:
        display.close()
