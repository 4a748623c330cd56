"""A themed surface to draw on, and made-up words to put on it."""

import colorsys
import functools
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, ...]
Box = tuple[float, float, float, float]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

FONTS = {
    "sans": ("LiberationSans-Regular", "DejaVuSans", "DejaVuSansCondensed"),
    "bold": ("LiberationSans-Bold", "DejaVuSans-Bold", "DejaVuSansCondensed-Bold"),
    "mono": ("LiberationMono-Regular", "DejaVuSansMono"),
    "serif": ("LiberationSerif-Regular", "LiberationSerif-Regular", "DejaVuSerifCondensed"),
}
ONSETS = "b c d f g h j k l m n n p qu r r s s t t v w z br ch cl gr pr sh sp st th th tr".split()  # noqa: SIM905
RIMES = "a e e i o u y ad an ar ea ed el en er es ew in ing ion ir et on or ou ur".split()  # noqa: SIM905


@functools.cache
def _font(name: str, size: int) -> Font:
    try:
        return ImageFont.truetype(f"{name}.ttf", size)
    except OSError:
        return ImageFont.load_default(size)


def word(rng: Random) -> str:
    syllables = rng.choice((1, 1, 1, 2, 2, 3))
    return "".join(rng.choice(ONSETS) * (rng.random() < 0.8) + rng.choice(RIMES) for _ in range(syllables))


def phrase(rng: Random, words: int = 1) -> str:
    return " ".join(word(rng) for _ in range(words)).capitalize()


def from_hls(hue: float, lightness: float, saturation: float) -> Colour:
    return tuple(round(255 * c) for c in colorsys.hls_to_rgb(hue % 1, lightness, saturation))


def _mix(a: Colour, b: Colour, share: float) -> Colour:
    return tuple(round(x + (y - x) * share) for x, y in zip(a, b, strict=True))


def noise(rng: Random, *shape: int) -> np.ndarray:
    return np.random.default_rng(rng.getrandbits(64)).standard_normal(shape, np.float32)


class Canvas:
    """A themed square, drawn `zoom` times too large so that `finish` antialiases its shapes."""

    def __init__(self, rng: Random, size: int, zoom: int, dark: bool) -> None:
        self.rng, self.size, self.zoom = rng, size, zoom
        hue, tint = rng.random(), rng.choice((0, 0.1, 0.3))
        self.paper = from_hls(hue, rng.uniform(0.04, 0.18) if dark else rng.choice((1, 1, 0.97, 0.94)), tint)
        self.ink = from_hls(hue, rng.uniform(0.8, 1) if dark else rng.uniform(0, 0.2), tint)
        vividness = rng.uniform(0.5, 1)
        self.accents = [from_hls(hue + 0.382 * i, 0.65 if dark else 0.43, vividness) for i in range(6)]
        self.fonts = {style: rng.choice(names) for style, names in FONTS.items()}
        self.em = rng.choice((10, 11, 12, 13, 14, 16, 20, 24))
        self.image = Image.new("RGB", (size * zoom, size * zoom), self.paper)
        self.draw = ImageDraw.Draw(self.image)

    def shade(self, share: float) -> Colour:
        return _mix(self.paper, self.ink, share)

    def accent(self, share: float = 1) -> Colour:
        return _mix(self.paper, self.rng.choice(self.accents), share)

    def box(self, box: Box, fill: Colour | None, outline: Colour | None = None, radius: float = 0) -> None:
        left, top, right, bottom = (round(v) * self.zoom for v in box)
        corners = left, top, max(left, right - 1), max(top, bottom - 1)
        self.draw.rounded_rectangle(corners, round(radius * self.zoom), fill, outline, self.zoom)

    def line(self, points: list[tuple[float, float]], colour: Colour, width: int = 1) -> None:
        zoomed = [((round(x) + 0.5) * self.zoom, (round(y) + 0.5) * self.zoom) for x, y in points]
        self.draw.line(zoomed, colour, width * self.zoom, joint="curve")

    def font(self, style: str, scale: float = 1) -> Font:
        return _font(self.fonts[style], round(self.em * scale * self.zoom))

    def text(
        self, x: float, y: float, text: str, colour: Colour, style: str = "sans", scale: float = 1
    ) -> float:
        """Draws from the top left corner and returns the x at which the text ends."""
        font = self.font(style, scale)
        self.draw.text((x * self.zoom, round(y) * self.zoom), text, colour, font)
        return x + font.getlength(text) / self.zoom

    def icon(self, x: float, y: float, side: float) -> None:
        self.box((x, y, x + side, y + side), self.accent(), radius=side * self.rng.choice((0.1, 0.25, 0.5)))
        spots = [self.rng.choice((0.25, 0.5, 0.7)) * side for _ in range(10)]
        strokes = [(x + dx, y + dy) for dx, dy in zip(spots[:5], spots[5:], strict=True)]
        self.line(strokes, self.paper, max(1, round(side / 12)))

    def finish(self) -> Image.Image:
        return self.image.reduce(self.zoom)
