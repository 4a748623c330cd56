"""What an exact file records of its original: the format, how its samples were stored, and any loss."""

from collections.abc import Mapping
from typing import NamedTuple

# The facts, which docs/pictures.md lists.
WHITE = "white"  # the value of white, where it was under 255 and the samples have been spread
NEGATIVE = "negative"  # white was stored as zero
SIGNED = "signed"
DROPPED, STRIPPED = "dropped", "stripped"  # something that the original held beside its samples
PNG_HINTS = ("sBIT", "bKGD")  # each with its chunk's body, in hexadecimal


class Origin(NamedTuple):
    format: str
    facts: Mapping[str, str]  # with an empty value for those that only hold or do not

    @classmethod
    def parse(cls, text: str) -> "Origin":
        format, *facts = text.split(";")
        return cls(format, dict(fact.partition("=")[::2] for fact in facts))

    def __str__(self) -> str:
        facts = (f"{name}={value}" if value else name for name, value in sorted(self.facts.items()))
        return ";".join([self.format, *facts])

    @property
    def was_dropped(self) -> bool:
        return DROPPED in self.facts

    @property
    def was_stripped(self) -> bool:
        return STRIPPED in self.facts

    @property
    def is_incomplete(self) -> bool:
        return self.was_dropped or self.was_stripped

    @property
    def white(self) -> int | None:
        text = self.facts.get(WHITE)
        return next((white for white in range(1, 255) if str(white) == text), None)
