import zlib
from pathlib import Path

from reference_container import Kind, read, take_varint

from isthmus.format.container import File
from isthmus.pictures.gain_map.parameters import Channel, Parameters
from isthmus.pictures.gain_map.stored import Stored

PICTURE, MAP = (Path(__file__).with_name(name).read_bytes() for name in ("picture.isth", "map.isth"))


def test_the_stream_holds_its_recorded_map_and_parameters():
    payload = iter(read(PICTURE).chunks[Kind.GAIN_MAP].payload)
    size, block = take_varint(payload), bytes(payload)
    assert (block if len(block) == size else zlib.decompress(block, -zlib.MAX_WBITS)) == MAP
    assert File(PICTURE).metadata().gain_map == MAP
    numbers = Stored(File(PICTURE), None).decode().parameters
    assert numbers == Parameters(0, 2.5, (Channel(0, 2.5, 1, 1 / 64, 1 / 64),))
