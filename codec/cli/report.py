"""Telling the user how each file went."""

import dataclasses
import json
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from isthmus.cli.jobs import Outcome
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
            against = f", against {outcome.original}" * (outcome.original not in (None, outcome.input))
            say(f"isthmus: {name_of(outcome.input)}{against}: {outcome.error}")
        if self._as_json:
            fields = {key: value for key, value in dataclasses.asdict(outcome).items() if value is not None}
            print_result(json.dumps(fields))

    def close_single(self, outcome: Outcome) -> None:
        """One line on a file that was written. In a pipeline, success is silent."""
        if self._quiet or self._as_json or outcome.output == STANDARD_STREAM:
            return
        if outcome.status == "skipped":
            say(f"{name_of(outcome.input)}: skipped, since {outcome.output} exists")
        elif outcome.status == "done":
            say(
                f"{name_of(outcome.input)} -> {outcome.output}: {outcome.width}x{outcome.height}, "
                f"{self._sizes()} in {outcome.seconds:.2f} s"
            )

    @contextmanager
    def batch(self, jobs: Iterable[object], summary: Callable[[], list[str]]) -> Iterator[None]:
        """Progress while it runs, and a summary however it ends."""
        ending = ["stopped early (run it again to resume)"]
        try:
            with self._progress_bar(jobs):
                yield
            ending = []
        finally:
            if not (self._quiet or self.is_empty):
                say("; ".join([*summary(), *self._counted(failed=""), *ending]))

    def conversion_summary(self, verb: str) -> list[str]:
        first = f"{_files(self.counts['done'])} {verb}"
        if self.counts["done"]:
            first += f", {self._sizes()} in {time.perf_counter() - self._started:.1f} s"
        reasons = {"skipped": " (output exists)", "ignored": " (not in a picture format that is read)"}
        return [first, *self._counted(copied="", **reasons)]

    def verification_summary(self) -> list[str]:
        exact, lossy = self.counts["exact"], self.counts["lossy"]
        return [
            f"{_files(exact + lossy)} verified: {exact:,} exact, {lossy:,} lossy",
            *self._counted(
                identical=" (copies of other files)", ignored=" (other files, not in the archive)"
            ),
        ]

    def _counted(self, **reasons: str) -> list[str]:
        return [
            f"{self.counts[name]:,} {name}{reason}" for name, reason in reasons.items() if self.counts[name]
        ]

    @contextmanager
    def _progress_bar(self, jobs: Iterable[object]) -> Iterator[None]:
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


def _files(count: int) -> str:
    return f"{count:,} {'file' if count == 1 else 'files'}"


def name_of(source: str) -> str:
    return "standard input" if source == STANDARD_STREAM else source
