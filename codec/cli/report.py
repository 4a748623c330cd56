"""Telling the user how each file went."""

import dataclasses
import json
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from isthmus.cli.jobs import Job, Outcome
from isthmus.system.terminal import STANDARD_STREAM, format_size, print_result, say


class Report:
    def __init__(self, *, as_json: bool, quiet: bool) -> None:
        self.counts: Counter[str] = Counter()
        self._as_json = as_json
        self._quiet = quiet
        self._input_bytes = self._output_bytes = 0
        self._started = time.perf_counter()
        self._advance: Callable[[], None] = lambda: None

    @property
    def is_empty(self) -> bool:
        return self.counts.total() == self.counts["ignored"]

    def add(self, outcome: Outcome) -> None:
        self.counts[outcome.status] += 1
        self._advance()
        self._input_bytes += outcome.input_bytes or 0
        self._output_bytes += outcome.output_bytes or 0
        if not self._quiet:
            for warning in outcome.warnings:
                say(f"isthmus: {name_of(outcome.input)}: warning: {warning}")
        if outcome.error:
            say(f"isthmus: {name_of(outcome.input)}: {outcome.error}")
        if self._as_json:
            fields = {key: value for key, value in dataclasses.asdict(outcome).items() if value is not None}
            print_result(json.dumps(fields))

    def close_single(self, outcome: Outcome) -> None:
        """One line on a file that was written. In a pipeline, success is silent."""
        if outcome.status == "done" and not (
            self._quiet or self._as_json or outcome.output == STANDARD_STREAM
        ):
            say(
                f"{name_of(outcome.input)} -> {outcome.output}: {outcome.width}x{outcome.height}, "
                f"{self._sizes()} in {outcome.seconds:.2f} s"
            )

    def close_batch(self, verb: str, *, finished: bool) -> None:
        if self._quiet or self.is_empty:
            return
        done = self.counts["done"]
        parts = [f"{done:,} {'file' if done == 1 else 'files'} {verb}"]
        if done:
            parts[0] += f", {self._sizes()} in {time.perf_counter() - self._started:.1f} s"
        for status, reason in (
            ("skipped", " (output exists)"),
            ("ignored", " (not in a picture format that is read)"),
            ("failed", ""),
        ):
            if self.counts[status]:
                parts.append(f"{self.counts[status]:,} {status}{reason}")
        if not finished:
            parts.append("stopped early (run it again to resume)")
        say("; ".join(parts))

    @contextmanager
    def progress_bar(self, jobs: Iterable[Job]) -> Iterator[None]:
        """A bar on a terminal. `jobs` is counted in the background, so that work starts at once."""
        if self._quiet or not os.isatty(2) or (self._as_json and os.isatty(1)):
            yield
            return
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("files, elapsed"),
            progress.TimeElapsedColumn(),
            progress.TextColumn("left"),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        task = bar.add_task("", total=None)
        threading.Thread(target=lambda: bar.update(task, total=sum(1 for _ in jobs)), daemon=True).start()
        self._advance = lambda: bar.advance(task)
        with bar:
            yield

    def _sizes(self) -> str:
        sizes = f"{format_size(self._input_bytes)} -> {format_size(self._output_bytes)}"
        share = self._output_bytes / self._input_bytes
        return f"{sizes} ({share:.1%})" if share < 1 else sizes


def name_of(source: str) -> str:
    return "standard input" if source == STANDARD_STREAM else source
