"""Telling the user how each file went."""

import json
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from isthmus.cli.batch.job import Job
from isthmus.system.terminal import STANDARD_STREAM, format_size, print_result, say


class Report:
    def __init__(self, *, as_json: bool, quiet: bool) -> None:
        self.counts: Counter[str | None] = Counter()
        self.is_json = as_json
        self.is_quiet = quiet
        self._input_bytes = self._output_bytes = 0
        self._started = time.perf_counter()
        self._advance: Callable[[], None] = lambda: None

    @property
    def is_empty(self) -> bool:
        return self.counts.total() == self.counts["ignored"]

    @property
    def exit_status(self) -> int:
        return 1 if self.counts["failed"] else 0

    def add(self, job: Job) -> None:
        self.counts[job.status] += 1
        self._advance()
        self._input_bytes += job.input_bytes or 0
        self._output_bytes += job.output_bytes or 0
        for warning in job.warnings:
            self.tell(f"isthmus: {name_of(job.input)}: warning: {warning}")
        if job.error:
            against = "" if job.original in (None, job.input) else f", against {job.original}"
            say(f"isthmus: {name_of(job.input)}{against}: {job.error}")
        if self.is_json:
            fields = {key: value for key, value in vars(job).items() if value is not None and key != "kind"}
            print_result(json.dumps({"status": job.status} | fields))

    def tell(self, text: str) -> None:
        if not self.is_quiet:
            say(text)

    def close_single(self, job: Job) -> None:
        """One line on a file that was written. In a pipeline, success is silent."""
        if self.is_json or job.output == STANDARD_STREAM:
            return
        if job.status == "skipped":
            self.tell(f"{name_of(job.input)}: skipped, since {job.output} exists")
        elif job.status == "done":
            picture = f"{job.width}x{job.height}, " if job.width else ""
            sizes = size_change(self._input_bytes, self._output_bytes)
            self.tell(f"{name_of(job.input)} -> {job.output}: {picture}{sizes} in {job.seconds:.2f} s")

    @contextmanager
    def showing(self, files: Iterable[object], summary: Callable[[], str]) -> Iterator[None]:
        """Progress while a batch runs, and a summary however it ends."""
        ending = "; stopped early (run it again to resume)"
        try:
            with self._progress_bar(files):
                yield
            ending = ""
        finally:
            if not self.is_empty:
                self.tell(summary() + self.counted(failed="") + ending)

    def conversion_summary(self, verb: str, **reasons: str) -> str:
        summary = f"{file_count(self.counts['done'])} {verb}"
        if self.counts["done"]:
            sizes = size_change(self._input_bytes, self._output_bytes)
            summary += f", {sizes} in {time.perf_counter() - self._started:.1f} s"
        return summary + self.counted(copied="", **reasons)

    def counted(self, **reasons: str) -> str:
        """A summary's clauses for those of these statuses that occurred."""
        return "".join(
            f"; {self.counts[status]:,} {status}" + (f" ({reason})" if reason else "")
            for status, reason in reasons.items()
            if self.counts[status]
        )

    @contextmanager
    def _progress_bar(self, files: Iterable[object]) -> Iterator[None]:
        """A bar on a terminal. `files` is counted in the background, so that work starts at once."""
        if self.is_quiet or not os.isatty(2) or (self.is_json and os.isatty(1)):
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
        threading.Thread(target=lambda: bar.update(task, total=sum(1 for _ in files)), daemon=True).start()
        self._advance = lambda: bar.advance(task)
        with bar:
            yield


def size_change(before: int, after: int) -> str:
    sizes = f"{format_size(before)} -> {format_size(after)}"
    return f"{sizes} ({after / before:.1%})" if after < before else sizes


def file_count(count: int) -> str:
    return f"{count:,} {'file' if count == 1 else 'files'}"


def name_of(source: str) -> str:
    return "standard input" if source == STANDARD_STREAM else source
