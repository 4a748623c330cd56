"""What /metrics reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"isthmus_{name}", meaning, registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"isthmus_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(f"isthmus_{name}", meaning, labels, registry=registry, buckets=_SECONDS)

        self.requests = counter("requests", "Requests answered.", "route", "status")
        self.latency = histogram("request_seconds", "From a request's headers to its reply's end.", "route")
        self.queue_wait = histogram("queue_wait_seconds", "Time spent waiting for a worker.")
        self.workers = gauge("workers", "Size of the pool.")
        self.running = gauge("jobs_running", "Pictures being coded.")
        self.queued = gauge("jobs_queued", "Pictures waiting for a worker.")
        self.pixels_in_flight = gauge("pixels_in_flight", "Pixels being coded.")
        self.memory_in_flight = gauge("memory_in_flight_bytes", "Memory set aside for that coding.")
        self.images_waiting = gauge("images_waiting", "Requests for stored pictures that await their result.")
        self.image_cache_hits = counter("image_cache_hits", "Such requests answered from recent results.")
        self.bytes_in_flight = gauge("bytes_in_flight", "Bytes of uploads and replies held in memory.")
        self._input = counter("compress_input_bytes", "Bytes of the pictures that were compressed.")
        self._output = counter("compress_output_bytes", "Bytes of the files made from them.")
        # Not a counter: a file can come out larger than it went in.
        self._saved = gauge("saved_bytes", "Input bytes less output bytes, over all compression.")

    def count_compression(self, input_size: int, output_size: int) -> None:
        self._input.inc(input_size)
        self._output.inc(output_size)
        self._saved.inc(input_size - output_size)
