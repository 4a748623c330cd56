"""Seeded pictures of the kinds that photo collections lack: screenshots, text, charts, pages.

    python -m isthmus.models.synthetic FOLDER --count 30 --seed 1

The same seed gives the same pictures wherever Pillow and the installed fonts are the same.
"""

import argparse
import colorsys
import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Colour = tuple[int, ...]
Box = tuple[float, float, float, float]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

MIN_SIZE, MAX_SIZE = 64, 4096
FONTS = {
    "sans": ("LiberationSans-Regular", "DejaVuSans", "DejaVuSansCondensed"),
    "bold": ("LiberationSans-Bold", "DejaVuSans-Bold", "DejaVuSansCondensed-Bold"),
    "mono": ("LiberationMono-Regular", "DejaVuSansMono"),
    "serif": ("LiberationSerif-Regular", "LiberationSerif-Regular", "DejaVuSerifCondensed"),
}
ONSETS = "b c d f g h j k l m n n p qu r r s s t t v w z br ch cl gr pr sh sp st th th tr".split()  # noqa: SIM905
RIMES = "a e e i o u y ad an ar ea ed el en er es ew in ing ion ir et on or ou ur".split()  # noqa: SIM905
CODE_LINES = (
    "def _ ( _ , _ ):",
    "if _ > 0 :",
    "_ = _ ( ' , 0 )",
    "for _ in _ [ 0 ]:",
    "return _ * 0",
    "#",
    "",
)


@functools.cache
def _font(name: str, size: int) -> Font:
    try:
        return ImageFont.truetype(f"{name}.ttf", size)
    except OSError:
        return ImageFont.load_default(size)


def _word(rng: Random) -> str:
    syllables = rng.choice((1, 1, 1, 2, 2, 3))
    return "".join(rng.choice(ONSETS) * (rng.random() < 0.8) + rng.choice(RIMES) for _ in range(syllables))


def _phrase(rng: Random, words: int = 1) -> str:
    return " ".join(_word(rng) for _ in range(words)).capitalize()


def _colour(hue: float, lightness: float, saturation: float) -> Colour:
    return tuple(round(255 * c) for c in colorsys.hls_to_rgb(hue % 1, lightness, saturation))


def _mix(a: Colour, b: Colour, share: float) -> Colour:
    return tuple(round(x + (y - x) * share) for x, y in zip(a, b, strict=True))


def _noise(rng: Random, *shape: int) -> np.ndarray:
    return np.random.default_rng(rng.getrandbits(64)).standard_normal(shape, np.float32)


def _smooth_noise(rng: Random, size: int, cells: int) -> np.ndarray:
    return np.asarray(
        Image.fromarray(_noise(rng, cells, cells)).resize((size, size), Image.Resampling.BICUBIC)
    )


def _picture(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.clip(np.round(values), 0, 255).astype(np.uint8))


class _Canvas:
    """A themed square, drawn `zoom` times too large so that `finish` antialiases its shapes."""

    def __init__(self, rng: Random, size: int, zoom: int, dark: bool) -> None:
        self.rng, self.size, self.zoom = rng, size, zoom
        hue, tint = rng.random(), rng.choice((0, 0.1, 0.3))
        self.paper = _colour(hue, rng.uniform(0.04, 0.18) if dark else rng.choice((1, 1, 0.97, 0.94)), tint)
        self.ink = _colour(hue, rng.uniform(0.8, 1) if dark else rng.uniform(0, 0.2), tint)
        vividness = rng.uniform(0.5, 1)
        self.accents = [_colour(hue + 0.382 * i, 0.65 if dark else 0.43, vividness) for i in range(6)]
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


def _prose(canvas: _Canvas, box: Box, style: str = "sans", printed: bool = False) -> None:
    """Paragraphs and headings; printed ones are justified and have no coloured links."""
    rng, (left, y, right, bottom) = canvas.rng, box
    leading, font = canvas.em * rng.uniform(1.2, 1.55), canvas.font(style)
    while y < bottom - leading:
        if rng.random() < 0.25 and y < bottom - 3 * leading:
            canvas.text(left, y, _phrase(rng, 2), canvas.ink, style if printed else "bold", 1.4)
            y += 1.7 * leading
        words = " ".join(_phrase(rng, rng.randint(4, 14)) + rng.choice("...,?") for _ in range(4)).split()
        while words and y < bottom - leading:
            ends = np.cumsum([font.getlength(word + " ") / canvas.zoom for word in words])
            count = max(1, int(np.searchsorted(ends, right - left)))
            slack = (right - left - ends[count - 1]) / max(count - 1, 1) if printed and words[count:] else 0
            x = left
            for word in words[:count]:
                colour = canvas.accents[0] if not printed and rng.random() < 0.05 else canvas.ink
                x = canvas.text(x, y, word + " ", colour, style) + slack
            words, y = words[count:], y + leading
        y += leading / 2


def _code(canvas: _Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    depth = 0
    for number, y in enumerate(np.arange(top, bottom - em, 1.4 * em), rng.randrange(1, 900)):
        x = canvas.text(left, y, f"{number:3} " + "    " * depth, canvas.shade(0.4), "mono")
        pattern = rng.choice(CODE_LINES)
        for token in pattern.split():
            text, colour = {
                "_": (f"{_word(rng)}_{_word(rng)}", rng.choice((canvas.ink, canvas.accents[1]))),
                "0": (str(rng.randrange(1000)), canvas.accents[2]),
                "'": (f'"{_phrase(rng, 2)}"', canvas.accents[3]),
                "#": (f"# {_phrase(rng, 6)}", canvas.shade(0.55)),
            }.get(token, (token, canvas.accents[0] if token.isalpha() else canvas.ink))
            x = canvas.text(x, y, (text + " ")[: max(0, int((right - x) / (0.6 * em)))], colour, "mono")
        depth = min(depth + 1, 3) if pattern.endswith(":") else max(depth - (rng.random() < 0.4), 0)


def _table(canvas: _Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    height, rule = em * rng.uniform(1.5, 2.2), canvas.shade(0.2) if rng.random() < 0.6 else None
    for x in np.arange(left, right - 3 * em, 7 * em):
        kind = rng.choice(("word", "word", "number", "number", "badge"))
        for row, y in enumerate(np.arange(top, bottom - height, height)):
            canvas.box((x, y, x + 7 * em + 1, y + height + 1), canvas.shade(0.05 * (row % 2 == 0)), rule)
            text_top = y + (height - 1.15 * em) / 2
            if row and kind == "badge":
                canvas.box((x + 3, y + 2, x + 6 * em, y + height - 2), canvas.accent(0.3), radius=em / 2)
            text = f"{rng.lognormvariate(5, 2):,.2f}" if row and kind == "number" else _phrase(rng)[:8]
            canvas.text(x + em / 2, text_top, text, canvas.ink, "sans" if row else "bold")


def _controls(canvas: _Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    for y in np.arange(top, bottom - 3 * em, 3.6 * em):
        canvas.box((left, y, right, y + 3.2 * em), canvas.shade(0.03), canvas.shade(0.15), em / 2)
        canvas.icon(left + em / 2, y + em / 2, 2.2 * em)
        canvas.text(left + 3.3 * em, y + 0.4 * em, _phrase(rng, 2), canvas.ink, "bold")
        canvas.text(left + 3.3 * em, y + 1.7 * em, _phrase(rng, 4), canvas.shade(0.6), scale=0.85)
        canvas.box(
            (right - 6 * em, y + 0.7 * em, right - em / 2, y + 2.5 * em), canvas.accent(), radius=em / 3
        )
        canvas.text(right - 5.4 * em, y + em, _phrase(rng)[:7], canvas.paper)


def _chart(canvas: _Canvas, box: Box) -> None:
    rng, em = canvas.rng, canvas.em
    left, top, right, bottom = box[0] + 2.5 * em, box[1] + 2 * em, box[2] - em, box[3] - 2 * em
    canvas.text(left, box[1], _phrase(rng, 3), canvas.ink, "bold")
    for tick, y in enumerate(np.arange(bottom, top, -3 * em)):
        canvas.line([(left, y), (right, y)], canvas.shade(0.15 if tick else 0.8))
        canvas.text(box[0], y - em / 2, str(25 * tick), canvas.shade(0.7), scale=0.85)
    for year, x in enumerate(np.arange(left, right, 4.5 * em), rng.randrange(1950, 2020)):
        canvas.text(x, bottom + em / 3, str(year), canvas.shade(0.7), scale=0.85)
    kind = rng.choice(("lines", "lines", "bars", "dots"))
    xs = np.linspace(left, right, 8 if kind == "bars" else rng.choice((15, 40, 120)), endpoint=False)
    for series, colour in enumerate(canvas.accents[: rng.randint(2, 4)]):
        walk = np.cumsum(_noise(rng, len(xs)))
        ys = bottom - (bottom - top) * (0.1 + 0.9 * (walk - walk.min()) / np.ptp(walk))
        points, bar = list(zip(xs, ys, strict=True)), (xs[1] - xs[0]) / 5
        if kind == "lines":
            canvas.line(points, colour, rng.randint(1, 3))
        for x, y in points:
            if kind == "bars":
                canvas.box((x + series * bar, y, x + (series + 1) * bar - 1, bottom), colour)
            elif kind == "dots":
                canvas.box((x - 3, y - 3, x + 3, y + 3), colour, radius=3)


def _flowchart(canvas: _Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    above: list[float] = []
    for y in np.arange(top, bottom - 2.5 * em, 5.5 * em):
        row = [x + rng.uniform(0, em) for x in np.arange(left, right - 6 * em, 9 * em) if rng.random() < 0.8]
        for x in row:
            if above:
                source = min(above, key=lambda other: abs(other - x) * rng.uniform(0, 1) + rng.uniform(0, em))
                start, tip = complex(source + 3.5 * em, y - 3 * em), complex(x + 3.5 * em, y - 1)
                back = (start - tip) / abs(start - tip) * em / 2
                arrow = start, tip, tip + back * (1 + 0.5j), tip + back * (1 - 0.5j), tip
                canvas.line([(p.real, p.imag) for p in arrow], canvas.shade(0.8), 1 + em // 16)
            canvas.box(
                (x, y, x + 7 * em, y + 2.5 * em), canvas.accent(0.35), canvas.ink, rng.choice((0, 4, em))
            )
            canvas.text(x + em, y + 0.7 * em, _phrase(rng, 2)[:9], canvas.ink)
        above = row


def _panels(canvas: _Canvas, box: Box, painters: list[Callable[[_Canvas, Box], None]]) -> None:
    """Splits the box until its parts are a few dozen letters wide, and fills each with one painter."""
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    share = rng.uniform(0.4, 0.6)
    if right - left > 48 * em:
        middle = left + share * (right - left)
        parts = (left, top, middle, bottom), (middle, top, right, bottom)
    elif bottom - top > 26 * em:
        middle = top + share * (bottom - top)
        parts = (left, top, right, middle), (left, middle, right, bottom)
    else:
        canvas.box(box, canvas.paper, canvas.shade(0.12))
        rng.choice(painters)(canvas, (left + em, top + em, right - em, bottom - em / 2))
        return
    for part in parts:
        _panels(canvas, part, painters)


def screenshot(rng: Random, size: int) -> Image.Image:
    """An application window: tool bar, side bar, and panels of code, tables, controls and charts."""
    canvas = _Canvas(rng, size, rng.choice((1, 3)), dark=rng.random() < 0.4)
    em = canvas.em
    top, left = 2.6 * em, 9 * em if size > 30 * em and rng.random() < 0.7 else 0
    canvas.box((0, 0, size, top), rng.choice((canvas.shade(0.12), canvas.accent(0.4))))
    for x in np.arange(em / 2, size, 9 * em):
        canvas.icon(x, em / 2, 1.6 * em)
        canvas.text(x + 2.1 * em, 0.7 * em, _phrase(rng)[:10], canvas.ink)
    for y in np.arange(top, size if left else 0, 2 * em):
        canvas.box((0, y, left, y + 2 * em), canvas.accent(0.3) if rng.random() < 0.1 else canvas.shade(0.06))
        canvas.icon(em / 2, y + 0.4 * em, 1.2 * em)
        canvas.text(2.2 * em, y + 0.4 * em, _phrase(rng), canvas.shade(0.8))
    _panels(canvas, (left, top, size, size), [_code, _code, _table, _controls, _controls, _chart, _prose])
    return canvas.finish()


def text(rng: Random, size: int) -> Image.Image:
    """Prose or code on a screen, at times with the colour fringes of subpixel rendering."""
    canvas = _Canvas(rng, size, rng.choice((1, 3)), dark=rng.random() < 0.3)
    box = canvas.em, canvas.em, size - canvas.em, size
    if rng.random() < 0.3:
        _code(canvas, box)
    else:
        _prose(canvas, box, rng.choice(("sans", "sans", "serif")))
    if canvas.zoom == 3 and rng.random() < 0.6:
        zoomed = np.asarray(canvas.image)
        planes = [np.roll(zoomed[..., channel], 1 - channel, axis=1) for channel in range(3)]
        return Image.fromarray(np.dstack(planes)).reduce(3)
    return canvas.finish()


def diagram(rng: Random, size: int) -> Image.Image:
    """Line, bar and scatter charts, and boxes joined by arrows."""
    canvas = _Canvas(rng, size, rng.choice((1, 3, 3, 3)), dark=rng.random() < 0.2)
    _panels(canvas, (0, 0, size, size), [_chart, _chart, _flowchart])
    return canvas.finish()


def gradient(rng: Random, size: int) -> Image.Image:
    """Linear, radial or cloudy blends, from vivid to so faint that any banding shows."""
    y, x = np.mgrid[:size, :size] / size - np.reshape([rng.random(), rng.random()], (2, 1, 1))
    fields = [x * rng.gauss(0, 1) + y * rng.gauss(0, 1), np.hypot(x, y), _smooth_noise(rng, size, 3)]
    values = np.array([rng.uniform(0, 255) for _ in range(3)])
    for field in rng.sample(fields, 2):
        share = (field - field.min()) / np.ptp(field) * rng.choice((0.2, 0.6, 1))
        values = values + (np.array([rng.uniform(0, 255) for _ in range(3)]) - values) * share[..., None]
    return _picture(values + rng.choice((0, 0, 0.6)) * _noise(rng, size, size, 1))


def _printed_page(rng: Random, size: int, ems: tuple[int, ...]) -> _Canvas:
    canvas = _Canvas(rng, size, 2, dark=False)
    canvas.em, canvas.paper, canvas.ink = rng.choice(ems), (255, 255, 255), (0, 0, 0)
    canvas.box((0, 0, size, size), canvas.paper)
    margin, em = size * rng.uniform(0.05, 0.1), canvas.em
    canvas.text(
        margin, margin / 2, f"{rng.randrange(2, 400)}    {_phrase(rng, 3).upper()}", canvas.ink, "serif", 0.8
    )
    edges = np.linspace(margin, size - margin + em, rng.choice((2, 3)) if size > 36 * em else 2)
    for left, right in itertools.pairwise(edges):
        _prose(canvas, (left, margin / 2 + 2 * em, right - em, size - margin / 2), "serif", printed=True)
    return canvas


def page(rng: Random, size: int) -> Image.Image:
    """A document page as a PDF viewer renders it."""
    return _printed_page(rng, size, (10, 12, 14, 18, 24)).finish()


def scan(rng: Random, size: int) -> Image.Image:
    """A book page as a scanner sees it: tinted, uneven paper, a little skew, blur and grain."""
    sheet = _printed_page(rng, size, (13, 14, 15, 16, 17)).image.convert("L")
    sheet = sheet.rotate(rng.uniform(-1.5, 1.5), Image.Resampling.BICUBIC, fillcolor=255)
    sheet = sheet.filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 1.2))).reduce(2)
    inked = (1 - np.asarray(sheet) / 255) * (1.1 + 0.07 * _smooth_noise(rng, size, size // 8))
    inked += 0.04 * np.fliplr(
        np.asarray(sheet.filter(ImageFilter.GaussianBlur(1.5))) < 200
    )  # the reverse side
    paper = np.array(_colour(rng.uniform(0.1, 0.14), rng.uniform(0.84, 0.92), rng.uniform(0.3, 0.55)))
    values = paper + (np.array([38, 32, 28]) - paper) * np.minimum(inked, 1)[..., None]
    values *= 1 + 0.012 * _smooth_noise(rng, size, 5)[..., None]
    return _picture(values + 1.2 * _noise(rng, size, size, 1))


def stress(rng: Random, size: int) -> Image.Image:
    """A mosaic of what codecs find hardest: fine checkerboards, stripes, noise and flat extremes."""
    values = np.zeros((size, size, 3))
    side = -(-size // rng.choice((3, 4, 5)))
    for top, left in ((top, left) for top in range(0, size, side) for left in range(0, size, side)):
        tile = values[top : top + side, left : left + side]
        y, x = np.indices(tile.shape[:2]) // rng.choice((1, 1, 1, 2, 3, 4, 7))
        extreme = rng.random() < 0.5
        colours = np.array([rng.choice((0, 255)) if extreme else rng.randrange(256) for _ in range(6)])
        tile[:] = colours.reshape(2, 3)[
            rng.choice((x + y, x + y, x, y, (x + y) // 2, 0 * x, 0 * x, 0 * x)) % 2
        ]
        if np.ptp(tile, axis=(0, 1)).max() == 0 and rng.random() < 0.7:
            tile += 2 ** rng.uniform(1, 7) * _noise(rng, *tile.shape[:2], rng.choice((1, 3)))
    return _picture(values)


KINDS = {kind.__name__: kind for kind in (screenshot, text, diagram, gradient, page, scan, stress)}
DEFAULT_MIX = ("screenshot", "diagram", "text", "screenshot", "gradient", "page")


def generate(kind: str, seed: int, index: int = 0, size: int = 512) -> Image.Image:
    """Picture `index` of the series that `seed` names. Series with different seeds share no picture."""
    return KINDS[kind](Random(f"{kind} {seed} {index}"), size)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Write generated screenshots, text, charts and pages as PNG."
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=30, help="how many pictures (default: 30)")
    parser.add_argument("--seed", type=int, default=0, help="which series (default: 0)")
    parser.add_argument("--size", type=int, default=512, help="width and height (default: 512)")
    parser.add_argument(
        "--kind",
        action="append",
        choices=KINDS,
        help="repeat to take turns (default: all but scan and stress)",
    )
    options = parser.parse_args(arguments)
    if options.count < 1 or not MIN_SIZE <= options.size <= MAX_SIZE:
        parser.error(f"--count must be at least 1, and --size from {MIN_SIZE} to {MAX_SIZE}")
    kinds = options.kind or DEFAULT_MIX
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        for index in range(options.count):
            kind = kinds[index % len(kinds)]
            picture = generate(kind, options.seed, index, options.size)
            picture.save(options.folder / f"{kind}-{options.seed}-{index:03}.png")
    except OSError as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
