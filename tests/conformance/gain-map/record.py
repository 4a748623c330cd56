"""Writes the streams that have a gain map. Run it with tests/conformance and tests/engine on PYTHONPATH."""

import numpy as np
from PIL import Image
from recording import FOLDER, add

import isthmus
from isthmus.format.encoding import Encoder
from isthmus.format.metadata import Metadata
from isthmus.format.settings import settings_for
from isthmus.pictures.gain_map import stored
from isthmus.pictures.gain_map.parameters import Channel, Parameters

MODEL = isthmus.load_model("perceptual-2")
with Image.open(FOLDER.parents[1] / "docs/sample.png") as file:
    eye = np.asarray(file)[80:145, 140:203]

numbers = Parameters(0, 2.5, (Channel(0, 2.5, 1, 1 / 64, 1 / 64),))
inner = stored.encode(stored.GainMap(eye[::2, ::2, :1], numbers), MODEL, 80, None, settings_for())
outer = Encoder(eye, Metadata(gain_map=inner)).encode(MODEL)
add("gain-map/picture.isth", outer, "a gain map, which does not change the picture")
add("gain-map/map.isth", inner, "the file that picture.isth holds as its gain map")
add("gain-map/partial.isth", outer[:-20], "stops inside the gain map", partial=True)
