"""A slow decoder that follows docs/lossless-coding.md line by line, and shares no code with the product."""

import bisect
import itertools
import json

import numpy as np
from reference import Stream, rounded, saturate
from reference_container import take_varint

PLACES = [(-1, 0), (-1, -1), (1, -1), (-2, 0), (0, -2), (-2, -1), (2, -1), (-1, -2)]
PLACES += [(1, -2), (-2, -2), (2, -2), (-3, 0), (0, -3), (-3, -1), (-1, -3), (1, -3)]
NEAR = [(-1, 0), (0, -1), (-1, -1), (1, -1), (-2, 0), (0, -2)]
VALUE, ERROR, ACTIVITY = range(3)
LAYERS = "first", "second", "last"


def clamp(x, low, high):
    return max(low, min(x, high))


def product(left, right):
    return saturate(rounded(np.asarray(left, np.int64) @ right, 13))


def read_levels(stream, planes, maximum, bound):
    bound, tables = stream.evenly(bound + 1), []
    for _ in range(planes):
        lowest = stream.evenly(maximum + 1)
        highest = lowest + stream.evenly(maximum + 1 - lowest)
        if highest - lowest <= 1 or not stream.evenly(2):
            tables.append(range(lowest, highest + 1))
            continue
        values, last_gap, counts = [lowest], 1, [[0, 0] for _ in range(16)]
        for value in range(lowest + 1, highest):
            gap = value - values[-1]
            seen = counts[4 * min(last_gap - 1, 3) + clamp(gap - last_gap + 2, 0, 3)]
            is_used = stream.step([0, 1 + (2 * seen[0] + 1) * 65534 // (2 * sum(seen) + 2), 65536], 16)
            seen[is_used] += 1
            if seen[is_used] == 1024:
                seen[:] = seen[0] // 2, seen[1] // 2
            if is_used:
                values.append(value)
                last_gap = gap
        tables.append([*values, highest])
    return bound, tables


class Network:
    def __init__(self, tensors, plane):
        self.settings = json.loads(tensors["decoder"].tobytes())
        self.weights = [tensors[name][plane].astype(np.int64) for name in LAYERS]
        self.precise = [(2 * weights + 1) * 1024 for weights in self.weights]
        self.gains = [np.full_like(weights, 1024) for weights in self.weights]
        self.batch, self.age = [], 0

    def predict(self, inputs):
        first = product(inputs, self.weights[0]).clip(0)
        both = np.concatenate([inputs, product(first, self.weights[1]).clip(0)])
        self.batch.append([inputs, first, both])
        return product(both, self.weights[2]).tolist()

    def learn(self, gradients):
        self.batch[-1].append(gradients)
        if len(self.batch) < 128:
            return
        inputs, first, both, errors = (np.array(part) for part in zip(*self.batch, strict=True))
        if self.age % self.settings["period"] == 0:
            at_second = product(errors, self.weights[2][48:].T) * (both[:, 48:] > 0)
            at_first = product(at_second, self.weights[1].T) * (first > 0)
            self.descend(0, product(inputs.T, at_first))
            self.descend(1, product(first.T, at_second))
        self.descend(2, product(both.T, errors))
        self.batch, self.age = [], self.age + 1

    def descend(self, layer, gradient):
        settling, lasting, gain = self.settings["settling"], self.settings["lasting"], self.gains[layer]
        rate = self.settings[f"{LAYERS[layer]}_rate"] * (256 * settling + lasting * self.age)
        rate //= 256 * (settling + self.age)
        step = (gradient * gain >> 8).clip(-4096, 4096)
        self.gains[layer] = (gain + (gain * (4096 - 4 * abs(step)) >> 16)).clip(64, 32767)
        self.precise[layer] = (self.precise[layer] - (step * rate >> 6)).clip(1 - 2**26, 2**26 - 1)
        self.weights[layer] = self.precise[layer] >> 11


class Tile:
    def __init__(self, tensors, stream, width, bound, tops):
        self.stream, self.width, self.bound, self.span, self.tops = stream, width, bound, 2 * bound + 1, tops
        self.sigmoid, self.powers = tensors["sigmoid"].tolist(), tensors["powers"].tolist()
        self.networks, self.records = [Network(tensors, plane) for plane in range(len(tops))], {}

    def record(self, plane, x, y):
        if y < 0:
            x, y = x + 3 * y, 0
        elif x < 0:
            x, y = 0, y - 1
        return self.records.get((plane, min(x, self.width - 1), y), (0, 0, 0))

    def power(self, x):
        return self.powers[x & 255] << (x >> 8)

    def describe(self, own, x, y):
        def at(plane, kind, places):
            return [self.record(plane, x + dx, y + dy)[kind] for dx, dy in places]

        def scaled(number, shift=0, most=16):
            return (clamp(number, -most * spread, most * spread) * inverse + (1 << 17 + shift)) >> 18 + shift

        def differences(plane, places, shift=0):
            return [scaled(value - middles[plane], shift) for value in at(plane, VALUE, places)]

        def errors(plane, places, shift=0):
            return [scaled(error, shift) for error in at(plane, ERROR, places)]

        def lean(ours, theirs, error):
            above, below = int(np.dot(ours, theirs)), 2**16 + int(np.dot(theirs, theirs)) >> 8
            slope = min(abs(above) // below, 1024) * (1 if above > 0 else -1)
            return clamp(slope * error + 128 >> 8, -2048, 2048)

        middles = [sum(at(plane, VALUE, NEAR[:2])) >> 1 for plane in range(3)]
        activities = [sum(at(plane, ACTIVITY, [(-1, 0), (1, -1)])) >> 1 for plane in range(3)]
        missed = sum(map(abs, at(own, ERROR, NEAR + NEAR[:2])))
        contrast = sum(abs(value - middles[own]) for value in at(own, VALUE, NEAR))
        spread = (missed >> 4) + (activities[own] >> 5) + (contrast >> 5) + 4 * self.span
        spread += sum(abs(self.record(plane, x, y)[ERROR]) >> 3 for plane in range(own))
        base = middles[own] + (self.record(0, x, y)[VALUE] if own else 0)
        inverse, top, here = 2**26 // spread, 16 * self.tops[own], [(0, 0)]
        held = clamp(base, 0, top)

        inputs = [
            *differences(own, PLACES),
            *errors(own, NEAR),
            256,
            scaled(16 * self.span),
            scaled(missed >> 3),
        ]
        inputs += [scaled(activities[own] >> 4), (held * (2**29 // (top + 16)) >> 20) - 256]
        inputs.append(scaled(held, 1, 4) - scaled(top - held, 1, 4))
        for plane in sorted({0, 1, 2} - {own}):
            shift = int(plane == 0)
            inputs += [scaled(activities[plane] >> 4, shift + 1), *errors(plane, NEAR[:2], shift)]
            if plane < own:
                (error,) = errors(plane, here)
                inputs += differences(plane, PLACES[:3] + here, 2 * shift) + errors(plane, here, shift)
                inputs.append(lean(inputs[:11], differences(plane, PLACES[:11]), error))
                inputs.append(lean(inputs[16:22], errors(plane, NEAR), error))
            else:
                period = 2 if plane == own + 1 else 8
                inputs += [*differences(plane, PLACES[:5]), 256 * (x % period == 0), 256 * (y % period == 0)]
        return inputs, base, spread, activities[own]

    def sample(self, plane, x, y):
        inputs, base, spread, activity = self.describe(plane, x, y)
        outputs, top, span, bound = (
            self.networks[plane].predict(inputs),
            self.tops[plane],
            self.span,
            self.bound,
        )
        odds = [self.power(max(output - max(outputs[:3]) + 3840, 0)) >> 12 for output in outputs[:3]]
        shares = [each * (2**31 // sum(odds)) >> 16 for each in odds[1:]]
        shares.insert(0, 2**15 - sum(shares))
        means = [clamp(16 * base + (output * spread >> 4), -(2**25), 2**25) for output in outputs[3:6]]
        sharpness = [self.power(clamp(output + 1024, 0, 2559)) for output in outputs[6:]]
        slopes = [each * (2**26 // spread) >> 12 for each in sharpness]
        steepest = max(slope for slope, share in zip(slopes, shares, strict=True) if share >= 2**13)
        expected = (
            sum(share * clamp(mean, 0, 256 * top) for share, mean in zip(shares, means, strict=True)) >> 15
        )

        first = ((expected + 128 >> 8) + bound) % span - bound
        count = (top - first + bound) // span + 1
        shift = next(shift for shift in itertools.count() if steepest * span << shift >= 2**23)
        symbols = (count - 1 >> shift) + 1

        def edge(symbol):
            """The total, and each component's place and mass."""
            if symbol in (0, symbols):
                return 65535 * bool(symbol), [0] * 3, [65535 * bool(symbol)] * 3
            position = 256 * (first + (symbol << shift) * span) - 128 * span
            places = [clamp((position - means[k]) * slopes[k] >> 26, -3072, 3072) for k in range(3)]
            masses = [self.sigmoid[place + 3072] for place in places]
            return int(np.dot(shares, masses)) >> 15, places, masses

        if (point := self.stream.point()) == 65535:
            self.stream.narrow(65535, 65536)
            index = self.stream.evenly(count)
        else:
            symbol = bisect.bisect_right(range(symbols), point, key=lambda symbol: edge(symbol)[0]) - 1
            self.stream.narrow(edge(symbol)[0], edge(symbol + 1)[0])
            index = (symbol << shift) + self.stream.evenly(min(2**shift, count - (symbol << shift)))
        level = clamp(first + index * span, 0, top)

        error = 256 * level - expected + 8 >> 4
        value = 16 * level - (self.record(0, x, y)[VALUE] if plane else 0)
        self.records[plane, x, y] = value, error, activity - (activity >> 3) + 2 * abs(error)
        self.networks[plane].learn(
            gradients(shares, sharpness, edge(index >> shift), edge((index >> shift) + 1))
        )
        return level


def gradients(shares, sharpness, low, high):
    found = np.zeros((3, 3), np.int64)
    for k in range(3):
        part = shares[k] * (2**30 // (high[0] - low[0] + 1)) >> 15
        lower, upper = (mass * (65535 - mass) >> 16 for mass in (low[2][k], high[2][k]))
        found[0, k] = (shares[k] >> 4) - (part * (high[2][k] - low[2][k]) >> 19)
        found[1, k] = (part * (upper - lower) >> 15) * sharpness[k] >> 20
        found[2, k] = part * (low[1][k] * lower - high[1][k] * upper) >> 27
    return found.ravel().clip(-16383, 16383)


def cuts(length):
    count = -(-length // 1024)
    return list(itertools.pairwise([*(index * length // count // 8 * 8 for index in range(count)), length]))


def decode(tensors, data, shape, maximum, bound):
    height, width, planes = shape
    areas, data = list(itertools.product(cuts(height), cuts(width))), iter(data)
    lengths = [take_varint(data) for _ in areas]
    first, *streams = (Stream(bytes(itertools.islice(data, length))) for length in [*lengths, None])
    bound, tables = read_levels(first, planes, maximum, bound)
    picture, tops, span = np.zeros(shape, np.int64), [len(table) - 1 for table in tables], 2 * bound + 1
    for ((top, bottom), (left, right)), stream in zip(areas, streams, strict=True):
        area = picture[top:bottom, left:right]
        if stream.evenly(2):
            for y, x, plane in np.ndindex(area.shape):
                level = min(stream.evenly(tops[plane] // span + 1) * span + bound, tops[plane])
                area[y, x, plane] = tables[plane][level]
            continue
        tile = Tile(tensors, stream, right - left, bound, tops)
        for y, x, plane in sorted(np.ndindex(area.shape), key=lambda at: (at[1] + 3 * at[0], at[2], at[0])):
            area[y, x, plane] = tables[plane][tile.sample(plane, x, y)]
    return picture[..., [1, 0, 2]] if planes == 3 else picture
