"""Peers' measurements, kept between runs, since scoring takes far longer than coding."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from isthmus.evaluation.peers import Codec
from isthmus.evaluation.pictures import Picture

FILE_NAME = "cache.jsonl"
_METRICS_VERSION = 2  # raise it when any metric's scores change


@dataclass(frozen=True)
class Measurement:
    """One picture through one codec at one setting."""

    size: int
    encode_seconds: float
    decode_seconds: float
    scores: dict[str, float]


class Cache:
    """A line of JSON a measurement, appended as it arrives, so that an interrupted run loses little."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._path.touch()
        self._entries: dict[str, Measurement] = {}
        for line in self._path.read_bytes().splitlines():
            try:
                key, entry = json.loads(line)
                self._entries[key] = Measurement(
                    int(entry["size"]),
                    float(entry["encode_seconds"]),
                    float(entry["decode_seconds"]),
                    {name: float(score) for name, score in entry["scores"].items()},
                )
            except (ValueError, TypeError, KeyError, AttributeError):
                continue  # A torn line is measured again.

    @staticmethod
    def key(picture: Picture, codec: Codec, setting: float) -> str:
        facts = picture.digest, codec.name, codec.describe(), setting, _METRICS_VERSION
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    def get(self, key: str) -> Measurement | None:
        return self._entries.get(key)

    def put(self, key: str, measurement: Measurement) -> None:
        self._entries[key] = measurement
        with self._path.open("a", encoding="utf-8") as file:
            # The line break comes first, to end any line that a kill left unfinished.
            file.write("\n" + json.dumps([key, asdict(measurement)]))
