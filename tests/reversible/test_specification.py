"""A decoder that follows docs/reversible-coding.md restores the conformance streams."""

import numpy as np
import reference_reversible
from recording import FOLDER, digest, lines

import isthmus
from isthmus.format import container, decoding


def picture_of(file):
    return np.atleast_3d(decoding.decode(container.File(file), None, 1).to_array())


def test_the_reference_decoder_restores_every_stream_and_uses_every_rule():
    streams = {name: line for name, line in lines().items() if name.startswith("reversible/")}
    for name, line in streams.items():
        if "restored" in line:
            restorer = reference_reversible.Restorer(
                (FOLDER / name).read_bytes(), picture_of, isthmus.restore
            )
            assert digest(restorer.original()) == line["restored"], name

    counts = {"field": 21, "way": 5, "block": 3, "filter": 5, "kind": 5}
    rules = {f"{name} {index}" for name, count in counts.items() for index in range(count)}
    rules |= {"cut", "out of credit", "tables", "slices", "flag 1", "flag 2", "flag 4"}
    rules |= {"orientation 0", "orientation 1", "orientation 6"}
    assert rules - set(+reference_reversible.used) == set()
