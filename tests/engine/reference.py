"""A slow decoder that follows docs/photo-coding.md line by line, and shares no code with the product."""

import bisect
import itertools
import json

import numpy as np


def next_state(state, symbol):
    return (state >> 1) ^ 33 * (state & 1) ^ 10 * (symbol & 1)


def wrap(x):
    return (x + 2**31) % 2**32 - 2**31


def rounded(x, bits):
    return wrap(x + (2**bits >> 1)) >> bits


def saturate(x):
    return np.clip(x, -32768, 32767)


def times(x, factor):
    return wrap((x * factor + 2**13) >> 14)


def convolve(inputs, kernels, bias):
    total = np.asarray(bias, np.int64)
    for x, kernel in zip(inputs, kernels, strict=True):
        reach, (rows, cells, _) = len(kernel) // 2, x.shape
        padded = np.pad(x.astype(np.int64), ((reach, reach), (reach, reach), (0, 0)))
        for dy, dx in np.ndindex(kernel.shape[:2]):
            total = total + padded[dy : dy + rows, dx : dx + cells] @ kernel[dy, dx].astype(np.int64)
    return saturate(rounded(total, 13))


def inverse_wavelet(planes):
    planes, half = planes.astype(np.int64), planes.shape[2] // 2
    planes[:, 0::2, :half] = times(planes[:, 0::2, :half], 12397)
    planes[:, 1::2, half:] = times(planes[:, 1::2, half:], 21653)
    planes = np.stack([planes[..., :half], planes[..., half:]], -1).reshape(planes.shape)
    for _ in range(2):
        for start, factor in ((0, 7266), (1, 14466), (0, -868), (1, -25987)):
            mirrored = np.pad(planes, ((0, 0), (0, 0), (1, 1)), "reflect")
            change = times(wrap(mirrored[..., :-2] + mirrored[..., 2:]), factor)
            planes[..., start::2] = wrap(planes - change)[..., start::2]
        planes = planes.transpose(0, 2, 1)
    return planes


def to_pixels(planes, axes, step, level, maximum=255, linear=False):
    mantissa, octave = 256 + step % 256, step >> 8
    sums = sum(
        (np.clip(plane.astype(np.int64) >> level, -(2**17), 2**17)[..., None] * rounded(mantissa * axis, 11))
        >> 2
        for plane, axis in zip(planes, axes[:, : len(planes)].astype(np.int64), strict=False)
    )
    if maximum == 255:
        return np.clip(rounded(sums, 20 - octave) + 128, 0, 255).astype(np.uint8)
    shades, power = np.clip(rounded(sums, 12 - octave) + 32768, 0, 65280), 2 if linear else 1
    return ((shades**power * maximum + 65280**power // 2) // 65280**power).astype(np.uint16)


def slopes(contrast):
    rows, cells, _ = contrast.shape
    samples = np.pad(contrast.astype(np.int64), ((1, 1), (1, 1), (0, 0))).reshape(rows + 2, cells + 2, 4, 3)

    def moment(a, b):
        a, b = samples[..., a], samples[..., b]
        own = 16 * (a * b).sum(2) - 3 * a.sum(2) * b.sum(2)
        return sum(own[y : y + rows, x : x + cells] << y % 2 + x % 2 for y, x in np.ndindex(3, 3))

    def ratio(above, below):
        return np.sign(above) * np.minimum(abs(above) * 512 // (np.maximum(below, 0) + 2**14), 2048)

    p, q = ratio(moment(0, 1), moment(0, 0)), ratio(moment(0, 2), moment(0, 0))
    r = ratio(moment(1, 2) - (p * moment(0, 2) >> 9), moment(1, 1) - (p * moment(0, 1) >> 9))
    return np.dstack([p, q, q - (r * p >> 9), r])


class Stream:
    def __init__(self, data, tables=None):
        self.tables, self.rest = tables, data[4:]
        self.distance, self.range = int.from_bytes(data[:4].ljust(4, b"\0")), 2**32

    def point(self, precision=16):
        return (2**precision * (self.distance + 1) - 1) // self.range

    def step(self, cdf, precision):
        symbol = bisect.bisect_right(cdf, self.point(precision)) - 1
        self.narrow(*cdf[symbol : symbol + 2], precision)
        return symbol

    def narrow(self, low, high, precision=16):
        start, end = self.range * low >> precision, self.range * high >> precision
        self.distance, self.range = self.distance - start, end - start
        if self.range <= 2**16:
            self.distance = self.distance << 16 | int.from_bytes(self.rest[:2].ljust(2, b"\0"))
            self.range, self.rest = self.range << 16, self.rest[2:]

    def evenly(self, count):
        value = ((self.point() + 1) * count - 1) >> 16
        self.narrow((value << 16) // count, (value + 1 << 16) // count)
        return value

    def answer(self, counts):
        split = (2 * counts[0] + 1) * 2**16 // (2 * sum(counts) + 2)
        answer = self.step([0, split, 2**16], 16)
        counts[answer] += 1
        if sum(counts) == 1024:
            counts[:] = counts[0] // 2, counts[1] // 2
        return answer

    def bits(self, count, value=0):
        for _ in range(count):
            value = 2 * value + self.step([0, 1, 2], 1)
        return value

    def symbol(self, table):
        cdf, offset = self.tables[table]
        symbol, escape = self.step(cdf, 16), len(cdf) - 2
        if symbol == escape:
            exponent = 0
            while not self.bits(1):
                exponent += 1
            gap = self.bits(exponent, 1)
            symbol = -gap if self.bits(1) else gap + escape - 1
        return offset + symbol


def low_band(stream, shape):
    values = np.zeros(shape, np.int64)
    for y, x in np.ndindex(shape[1:]):
        surprise = 0
        for colour, plane in enumerate(values):
            if x and y:
                left, above, corner = plane[y, x - 1], plane[y - 1, x], plane[y - 1, x - 1]
                ahead = plane[y - 1, min(x + 1, shape[2] - 1)]
                guess = rounded(
                    4 * sorted([left, above, left + above - corner])[1] + 2 * left + above + ahead, 3
                )
                activity = abs(left - corner) + abs(above - corner) + abs(ahead - above)
            elif x or y:
                edge = plane[0, :x] if x else plane[:y, 0]
                guess, activity = edge[-1], 2 * abs(edge[-1] - edge[-2]) + 2 if len(edge) > 1 else 32
            else:
                guess, activity = 0, 1024
            busy = int(activity * (5 + surprise) >> 3 if colour else activity)
            bits = max(busy.bit_length() - 6, 0)
            table = (140 if colour else 128) + bisect.bisect(
                [1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45], busy >> bits
            )
            residual = stream.bits(bits, stream.symbol(table)) - (2**bits >> 1)
            plane[y, x] = np.clip(guess + residual, -(2**24), 2**24)
            surprise = min(16, 8 * abs(plane[y, x] - guess) // (activity + 1))
    return values


def busy_blocks(stream, shape):
    marks, tallies = np.zeros(np.add(shape, 1), int), np.zeros((2, 2, 2), int).tolist()
    for y, x in np.ndindex(shape):
        marks[y + 1, x + 1] = stream.answer(tallies[marks[y, x + 1]][marks[y + 1, x]])
    return marks[1:, 1:] > 0


def by_cell(blocks, side, grid):
    return blocks.repeat(32 // side, 0).repeat(32 // side, 1)[: grid[0], : grid[1]]


def apply_convolution(layer, made, tensors):
    inputs, kernels = [made[name] for name in layer["inputs"]], [tensors[name] for name in layer["kernels"]]
    out = saturate(
        convolve(inputs, kernels, tensors.get(layer.get("bias"), 0)) + made.get(layer.get("add"), 0)
    )
    return np.maximum(out, 0) if layer.get("relu") else out


def expanded(tensors):
    """A model file's tensors, with the compact ones written out."""
    tensors = {
        name: saturate(x.astype(int) * tensors[f"{name}/scales"]) if x.dtype == np.int8 else x
        for name, x in tensors.items()
    }
    if (counts := tensors.get("tables/counts")) is not None:
        tables = np.split(counts.astype(int), np.flatnonzero(counts == 0)[1:])
        tensors["tables/cdfs"] = np.concatenate([table.cumsum() for table in tables])
    return tensors


def slot_view(planes, side, slot):
    band, phase, half = slot // 12, slot % 12 // 3, planes.shape[2] // 2
    rows = planes[slot % 3, side // 2 * (phase >> 1) + (band >> 1) :: side]
    return (rows if side == 2 else rows[:, half:] if band & 1 else rows[:, :half])[:, phase & 1 :: 2]


class Decoder:
    def __init__(self, tensors, step):
        self.tensors, self.step = (tensors := expanded(tensors)), step
        self.model = json.loads(tensors["decoder"].tobytes())
        counts, offsets = tensors["tables/layout"].T
        cdfs = np.split(tensors["tables/cdfs"], np.cumsum(counts + 1)[:-1])
        self.tables = [(cdf.tolist(), int(offset)) for cdf, offset in zip(cdfs, offsets, strict=True)]

    def decode(self, segments, width, height, channels, last_level=0, maximum=255, linear=False):
        sides = [np.array([height, width]) * 2]
        for _ in range(5):
            sides.append(-(-sides[-1] // 8) * 4)
        result = low_band(Stream(segments[0], self.tables), (channels, *sides[5] // 2))
        result, state = wrap(result * self.model["low_step"]), None
        for level in range(4, last_level - 1, -1):
            rows, columns = sides[level + 1]
            planes = np.zeros((channels, rows, columns), np.int64)
            planes[:, ::2, : columns // 2] = result[:, : rows // 2, : columns // 2]
            streams = self.streams(segments[5 - level], rows // 4, columns // 4, level)
            self.blocks = np.ones((-(-rows // 32), -(-columns // 32)), bool)
            if level == 0 and self.model.get("skips"):
                self.blocks = busy_blocks(streams[0], self.blocks.shape)
            state = self.run(self.model["levels"][level], planes, 4, state, streams)
            result = inverse_wavelet(planes)
        if not last_level:
            self.run(self.model["post_filter"], result, 2, state, None)
        pixels = to_pixels(result, self.tensors["colour_axes"], self.step, last_level, maximum, linear)
        return pixels[: -(-height >> last_level), : -(-width >> last_level)]

    def streams(self, segment, rows, cells, level):
        """The stream of each row."""
        count = 1
        while 2 * count <= min(rows * cells / (3000 if level else 6000), rows / 8, 64):
            count *= 2
        data, lengths = iter(segment), []
        for _ in range(count - 1):
            digits = [next(data)]
            while digits[-1] & 128:
                digits.append(next(data))
            lengths.append(sum((digit & 127) << 7 * place for place, digit in enumerate(digits)))
        parts = [bytes(next(data) for _ in range(length)) for length in lengths] + [bytes(data)]
        sizes = np.diff([index * rows // count for index in range(count + 1)])
        return np.repeat([Stream(part, self.tables) for part in parts], sizes)

    def run(self, layers, planes, side, parent, streams):
        mantissa, octave = 256 + self.step % 256, self.step >> 8
        grid = planes.shape[1] // side, planes.shape[2] // side
        slots = {slot: slot_view(planes, side, slot) for slot in range(3 * side**2) if slot % 3 < len(planes)}
        low = np.stack([slots.get(slot, np.zeros(grid, np.int64)) for slot in range(12)], -1)
        sums = low.reshape(*grid, 4, 3).sum(2)
        made, known, busy = {"parent": parent}, set(), by_cell(self.blocks, side, grid)
        for layer in layers:
            inputs, shift = [made[name] for name in layer.get("inputs", [])], layer.get("shift", 0)
            kernels = [self.tensors[name] for name in layer.get("kernels", [])]
            if layer["op"] == "contrast":
                edged = np.pad(sums, ((1, 1), (1, 1), (0, 0)), "edge")
                around = sum(edged[y : y + grid[0], x : x + grid[1]] for y, x in np.ndindex(3, 3))
                out = rounded(
                    1820 * np.clip(wrap(36 * low - np.tile(around, 4)) >> shift, -(2**20), 2**20), 17
                )
            elif layer["op"] == "tone":
                colours = saturate(rounded(wrap(sums * mantissa >> (18 + shift - octave)), 1))
                out = np.dstack([colours, np.full(grid, (np.clip(self.step, 384, 2112) - 1344) // 3)])
            elif layer["op"] == "conv":
                out = apply_convolution(layer, made, self.tensors)
            elif layer["op"] == "upsample":
                quarters = convolve(inputs, kernels, 0).reshape(*parent.shape[:2], 2, 2, -1)
                y, x = np.indices(grid)
                out = quarters[y >> 1, x >> 1, y & 1, x & 1]
            elif layer["op"] == "code":
                out = self.code(layer["slots"], shift, inputs[0], slots, known, streams, busy)
                known |= set(layer["slots"])
            elif layer["op"] == "slopes":
                out = slopes(inputs[0])
            else:
                limit = 192 * min(mantissa << octave, 4096) >> 12
                for slot, samples in slots.items():
                    samples[:] = wrap(samples + 2 * np.clip(inputs[0][..., slot], -limit, limit))
            made[layer.get("output")] = out * busy[..., None]
        return made.get("state")

    def code(self, listed, shift, head, slots, known, streams, busy):
        def curve(name, values):
            return self.tensors[f"tables/{name}"].take(values + 512, mode="clip").astype(np.int64)

        means, scales, grids = np.split(head[..., :-3], 3, -1)
        exact = (
            curve("scale_classes", scales)
            - curve("grid_classes", grids)
            + shift * self.model["classes_per_shift"]
        )
        classes, points = np.clip(rounded(exact, 6), 0, 63), np.zeros_like(means)
        present = [index for index, slot in enumerate(listed) if slot in slots]
        ends = np.argwhere(np.diff(busy, prepend=False, append=False)).reshape(-1, 4)
        for y, first, _, end in ends.tolist():
            stream, state, row = streams[y], 0, classes[y].tolist()
            least = self.model["silent"]
            if (classes[y, first:end][:, present] < least).any() and stream.symbol(64):
                least = 0
            for x, index in ((x, i) for x in range(first, end) for i in present if row[x][i] >= least):
                is_busy = row[x][index] >= self.model["quiet"]
                odd = state & is_busy
                symbol = max(-(2**20), min(stream.symbol(64 * odd + row[x][index]), 2**20))
                points[y, x, index] = 2 * symbol - odd * ((symbol > 0) - (symbol < 0))
                state = next_state(state, symbol) if is_busy else state
        samples = wrap(means * 2 ** (shift + 1) + ((points * curve("grids", grids) + 8) >> 4))
        samples *= [slot in slots for slot in listed]
        for index in present:
            colour = listed[index] % 3
            first = listed[index] - colour
            guides = itertools.takewhile(known.__contains__, range(first, first + colour))
            guess = sum(head[..., colour - 4 + i] * slots[guide] for i, guide in enumerate(guides))
            samples[..., index] = wrap(samples[..., index] + ((guess + 256) >> 9))
            slots[listed[index]][:] = samples[..., index]
        return np.dstack([saturate(rounded(samples, shift + 2)), 32 * np.minimum(abs(points), 16)])
