"""A slow decoder that follows docs/reversible-coding.md line by line, and shares no code with the product.

Nested files are ordinary ones, which other pages specify, so the caller decodes those.
"""

import zlib
from binascii import crc_hqx
from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np
import reference_container
from reference_container import Kind, take_varint
from reference_graphics import BIASES, Mixer, mix
from reference_lossless import clamp

ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
LENGTH_ORDER = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15]
FIXED_LITERALS, FIXED_DISTANCES = [8] * 144 + [9] * 112 + [7] * 24 + [8] * 8, [5] * 32
LENGTH_EXTRAS, DISTANCE_EXTRAS = (
    [max(s // 4 - 1, 0) for s in range(28)],
    [max(s // 2 - 1, 0) for s in range(30)],
)

used = Counter()  # which parts of the specification the decoded files have reached


def bits_in(number):
    return number.bit_length()


def join(*parts):
    """[a, b] and [a, b, c]."""
    *high, low = map(int, parts)
    return (low ^ high[-1] << 16 ^ (high[0] << 24 if len(high) == 2 else 0)) % 2**32


def take(data, count):
    return bytes(islice(data, count))


def sized(data):
    return take(data, take_varint(data))


# Section 5


class Questions:
    def __init__(self, data):
        self.mixer = Mixer(data)
        self.mixer.weights = [
            4096 * (index < BIASES and index // 16 % 65 > 0) for index in range(len(self.mixer.weights))
        ]

    def ask(self, topic, chosen_set, contexts, index, node, group):
        contexts = [*contexts, *[0] * (16 - len(contexts))]
        salted = [(context + mix(index, node)) % 2**32 for context in contexts]
        return self.mixer.decide(topic, salted, chosen_set, group)

    def answer(self, topic, chosen_set, contexts, index=0):
        return self.ask(topic, chosen_set, contexts, index, 0, 0)

    def number(self, topic, chosen_set, contexts, index=0):
        count = 0
        while count < 30 and self.ask(topic, chosen_set, contexts, index, count, min(count, 3)):
            count += 1
        value = min(count, 1)
        for _ in range(count - 1):
            value = 2 * value + self.ask(topic, chosen_set, contexts, index, 32 * value + count, 4)
        return value

    def field(self, index, context=0):
        value = self.number(6, index, [int(context)] * 8, index)
        used[f"field {index}"] += value > 0
        return value

    def bytes(self, index):
        return bytes(self.field(2) for _ in range(self.field(index)))


# RFC 1951


class Bits:
    def __init__(self):
        self.bits = []

    def put(self, value, count):
        assert 0 <= value < 1 << count
        self.bits += [value >> bit & 1 for bit in range(count)]

    def put_bytes(self, data):
        for byte in data:
            self.put(byte, 8)

    def put_word(self, word):
        self.bits += map(int, word)

    def fill(self, value):
        self.put(value, -len(self.bits) % 8)

    def to_bytes(self):
        return np.packbits(np.array(self.bits, np.uint8), bitorder="little").tobytes()


def words_of(lengths):
    words, word = {}, 0
    for length in range(1, 16):
        for symbol in (symbol for symbol, own in enumerate(lengths) if own == length):
            words[symbol] = f"{word:0{length}b}"
            word += 1
        word *= 2
    return words


def spell(value, extras):
    """The symbol, the extra value and its number of bits."""
    for symbol, count in enumerate(extras):
        if value < 1 << count:
            return symbol, value, count
        value -= 1 << count
    raise ValueError(value)


class Block:
    def __init__(self, literal_lengths, distance_lengths):
        self.literals, self.distances = words_of(literal_lengths), words_of(distance_lengths)
        lengths = [length for length in range(3, 259) if self.spelled(length, 1)[0][0] in self.literals]
        self.shortest = min(lengths, default=None)
        ends = [sum(1 << count for count in DISTANCE_EXTRAS[: symbol + 1]) for symbol in self.distances]
        self.farthest = max(ends, default=0) if lengths else 0

    @staticmethod
    def spelled(length, distance, is_padded=False):
        symbol, *extra = (28, 0, 0) if length == 258 and not is_padded else spell(length - 3, LENGTH_EXTRAS)
        return (257 + symbol, *extra), spell(distance - 1, DISTANCE_EXTRAS)

    def literal_bits(self, symbol):
        return len(self.literals.get(symbol, "")) or 16

    def cost(self, length, distance):
        (first, _, first_count), (second, _, second_count) = self.spelled(length, distance)
        return (
            self.literal_bits(first)
            + first_count
            + (len(self.distances.get(second, "")) or 16)
            + second_count
        )

    def put_match(self, bits, length, distance, is_padded):
        spelled = self.spelled(length, distance, is_padded)
        for words, (symbol, extra, count) in zip((self.literals, self.distances), spelled, strict=True):
            bits.put_word(words[symbol])
            bits.put(extra, count)


# Section 7


class Match(NamedTuple):
    length: int = 0
    distance: int = 0
    depth: int = 0


class Text:
    def __init__(self, data):
        self.data, self.spent = data, 0
        self.links = {size: self._links(size) for size in (3, 6)}

    def _links(self, size):
        links, latest = [], {}
        for place in range(len(self.data) - size + 1):
            hashed = int.from_bytes(self.data[place : place + size]) * 0x9E3779B97F4A7C15 % 2**64 >> 49
            distance = place - latest.get(hashed, place)
            links.append(distance if distance <= 32768 else 0)
            latest[hashed] = place
        return links

    def reach(self, place, distance):
        most = min(258, len(self.data) - place)
        return next((n for n in range(most) if self.data[place + n] != self.data[place + n - distance]), most)

    def depth(self, place, distance):
        at, count = place - self.links[3][place], 0
        while at > place - distance:
            at, count = at - self.links[3][at], count + 1
        return count

    def word(self, place):
        return int.from_bytes(self.data[place : place + 4].ljust(4, b"\0"))


class Search:
    def __init__(self, text, place, farthest):
        self.text, self.place, self.farthest = text, place, farthest
        self.steps = min(1024, 65536 + 32 * place - text.spent)
        used["out of credit"] += self.steps < 1024
        self.walkers, self.frontier, self.turn, self.is_cut = [0, 0], 0, 0, False
        self.need = self.size = None

    def next(self, need):
        text, place, walkers = self.text, self.place, self.walkers
        if need > 258 or place + need > len(text.data):
            return None
        size = 6 if need >= 6 else 3
        if size != self.size:
            walkers[0] = 0
        if need != self.need:
            walkers[1], self.turn = 0, 0
        self.need, self.size = need, size
        while self.steps > 0:
            self.steps -= 1
            text.spent += 1
            turn = self.turn
            link = text.links[size][place + turn * (need - size) - walkers[turn]]
            distance = walkers[turn] = walkers[turn] + link
            if need > size:
                self.turn = 1 - turn
            if not link or distance > min(place, self.farthest):
                return None
            if distance > self.frontier:
                self.frontier = distance
                if (length := text.reach(place, distance)) >= need:
                    return Match(length, distance, text.depth(place, distance))
        self.is_cut = True
        used["cut"] += 1
        return None


# Section 8


def g(number):
    return number if number < 12 else 17 if number == 258 else 8 + min(bits_in(number), 8)


def gain(following, here):
    return 3 + clamp(following.length - here.length, -2, 3) if following.length else 0


class Tokens:
    def __init__(self, questions, data):
        self.questions, self.text, self.place = questions, Text(data), 0
        self.horizon = self.history = self.passed = self.before = self.same = self.way = 0

    def start(self, block):
        self.block, self.found = block, {}

    def records_at(self, place):
        """And whether their search was cut."""
        if place not in self.found:
            search, records = Search(self.text, place, self.block.farthest), []
            while match := search.next(records[-1].length + 1 if records else self.block.shortest):
                records.append(match)
            self.found[place] = records, search.is_cut
        return self.found[place]

    def long_and_seen(self, records):
        return [Match(), *records][-1], [Match(), *(m for m in records if m.depth <= self.horizon)][-1]

    def saving(self, match):
        if not match.length:
            return 0
        literals = sum(map(self.block.literal_bits, self.text.data[self.place :][: min(match.length, 8)]))
        return 8 + clamp(literals + max(match.length - 8, 0) - self.block.cost(*match[:2]), -8, 16)

    def dearer(self, match, other):
        return 16 + clamp(self.block.cost(*match[:2]) - self.block.cost(*other[:2]), -15, 15)

    def put(self, bits):
        self.records, self.is_cut = self.records_at(self.place) if self.block.farthest else ([], False)
        self.long, self.seen = self.long_and_seen(self.records)
        if (self.records or self.is_cut) and self.is_match():
            length, distance = self.match()
            assert 3 <= length <= self.text.reach(self.place, distance)
            self.block.put_match(bits, length, distance, length == 258 and self.questions.field(15))
            self.same, self.passed = distance, 0
            used[f"way {self.way}"] += 1
        else:
            bits.put_word(self.block.literals[self.text.data[self.place]])
            length, self.passed = 1, self.seen.length
        self.before = length
        self.place += length

    def is_match(self):
        long, seen, near, history = self.long, self.seen, [*self.records, Match()][0], self.history
        G = H = D = 0
        if self.records and seen.length < 258:
            next_long, next_seen = self.long_and_seen(self.records_at(self.place + 1)[0])
            G, H, D = gain(next_long, long), gain(next_seen, seen), bits_in(next_seen.depth)
        L, S, w, self.gain = g(long.length), g(seen.length), self.text.word(self.place), G
        contexts = [
            join(S, H),
            join(L, G),
            join(S, H, bits_in(max(seen.distance - 1, 0))),
            join(S, H, D),
            join(S, g(self.passed), bits_in(seen.depth)),
            join(self.saving(long), G, w >> 24 not in self.block.literals),
            join(self.saving(long), self.saving(near), L),
            join(L, G, history & 15),
            join(S, H, g(self.before)),
            join(g(near.length), H, near.distance),
            join(L, G, long.distance),
            join(L, G, bits_in(long.depth)),
            join(L, w >> 16),
            mix(w, join(long.length, self.before)),
            join(self.saving(long), self.passed > 0, history & 3),
            join(H, history),
        ]
        yes = self.questions.answer(0, 4 * H + min(seen.length // 2, 3), contexts)
        self.history = (2 * history + yes) % 4096
        return yes

    def match(self):
        for index, record in reversed(list(enumerate(self.records))):
            if self.is_record(index, record):
                length = self.shortened(record.length, record.distance)
                self.horizon, self.way = max(self.horizon, record.depth), int(record != self.long)
                return length, record.distance
        return self.stray()

    def is_record(self, index, m):
        o = self.records[index - 1] if index else Match()
        R, B = min(len(self.records) - 1 - index, 3), min(index, 3)
        V, E = m.depth <= self.horizon, m.distance == self.same
        M, A, P, C = g(m.length), g(m.length - o.length), bits_in(m.depth), self.dearer(m, o) if index else 0
        contexts = [
            join(V, R, B),
            join(P, M),
            join(P, g(self.passed), B),
            join(P, g(o.length), R),
            join(A, C, R),
            join(E, B, self.way),
            join(M, A, C),
            m.distance,
            join(m.length, m.distance),
            join(o.distance, A),
            join(A, bits_in(m.distance), bits_in(o.distance)),
            join(E, g(self.before), M),
            join(self.gain, M, R),
            mix(self.text.word(self.place), join(m.length, R)),
            mix(self.text.word(self.place + m.length - 2), A),
            join(m.depth, B),
        ]
        return self.questions.answer(1, 16 * V + 4 * R + B, contexts)

    def shortened(self, n, d):
        if n == 3:
            return n
        N, (u, v, after) = g(n), (self.text.word(self.place + n - back) for back in (4, 2, 0))
        contexts = [0, N, n, join(N, self.dearer((n, d), (n - 1, d))), join(N, g(self.before))]
        contexts += [join(N, self.way), join(n, self.before), join(n, d), join(N, bits_in(d))]
        contexts += [u, v, v >> 8, v >> 8 & 65535, mix(u, v), mix(v, n), mix(u, after)]
        return n - self.questions.number(2, N, contexts)

    def about_stray(self, index, x):
        X, long, L, w = g(x), self.long, g(self.long.length), self.text.word(self.place)
        contexts = [0, x, join(X, L), join(x, long.length), join(X, self.way), join(X, g(self.before))]
        contexts += [join(X, self.is_cut), join(x, self.before), join(X, long.distance), join(X, self.same)]
        contexts += [join(X, L, bits_in(long.depth)), mix(w, x), mix(w, join(x, long.length))]
        return 3, index, contexts, index

    def stray(self):
        questions = self.questions
        reach = self.text.reach(self.place, self.same) if self.same else 0
        if reach >= 3 and questions.answer(*self.about_stray(0, reach)):
            length, self.way = self.shortened(reach, self.same), 2
            return length, self.same
        folded = questions.number(*self.about_stray(1, 0))
        length = self.long.length + ((folded + 1) // 2 if folded % 2 else -folded // 2)
        if rank := questions.number(*self.about_stray(2, length)):
            search, self.way = Search(self.text, self.place, self.block.farthest), 3
            return length, [search.next(length) for _ in range(rank)][-1].distance
        distance, self.way = questions.number(*self.about_stray(3, length)), 4
        return length, distance


# Section 6


def dynamic_header(questions, bits, earlier):
    """The lengths of the two codes. `earlier` has those of the last dynamic block."""
    counts = [questions.field(index) for index in (8, 9, 10)]
    for count, size in zip(counts, (5, 5, 4), strict=True):
        bits.put(count, size)
    small = [0] * 19
    for i in range(counts[2] + 4):
        small[LENGTH_ORDER[i]] = questions.field(11, i)
        bits.put(small[LENGTH_ORDER[i]], 3)
    words, literals, lengths, s = words_of(small), counts[0] + 257, [], 0
    known = (earlier[0] + [0] * 288)[:literals] + earlier[1] + [0] * 33
    while (i := len(lengths)) < literals + counts[1] + 1:
        b, a = [0, 0, *lengths][-2:]
        e, f, m = known[i], known[i + 1], lengths[256 - i] if 128 < i < 256 else 0
        r = i // 32 if i < 256 else 8 + (i >= literals)
        contexts = [0, a, e, m, r, join(a, e), join(a, s), join(a, b), join(a, m), join(e, f), join(e, r)]
        s = questions.number(4, r, [*contexts, join(e, m), join(a, e, f), i, join(i, a), join(a, r)])
        bits.put_word(words[s])
        if s < 16:
            lengths.append(s)
        else:
            extra, (size, least) = questions.field(12, s), {16: (2, 3), 17: (3, 3), 18: (7, 11)}[s]
            bits.put(extra, size)
            lengths += [a if s == 16 else 0] * (least + extra)
    return lengths[:literals], lengths[literals:]


def zlib_stream(questions, text):
    bits, tokens, earlier, kind, is_last = Bits(), Tokens(questions, text), ([], []), 0, 0
    if questions.field(3):
        bits.put_bytes([questions.field(2, 1), questions.field(2, 2)])
    while not is_last:
        is_last, kind = questions.field(4), questions.field(5, kind)
        bits.put(is_last, 1)
        bits.put(kind, 2)
        used[f"block {kind}"] += 1
        if kind == 0:
            bits.fill(questions.field(6))
            size = questions.field(7)
            bits.put(size + (65535 - size << 16), 32)
            bits.put_bytes(text[tokens.place : tokens.place + size])
            tokens.place += size
            continue
        if kind == 2:
            earlier = dynamic_header(questions, bits, earlier)
        tokens.start(Block(*earlier) if kind == 2 else Block(FIXED_LITERALS, FIXED_DISTANCES[:30]))
        if questions.field(13, is_last):
            while tokens.place < len(text):
                tokens.put(bits)
        else:
            for _ in range(questions.field(14)):
                tokens.put(bits)
        bits.put_word(tokens.block.literals[256])
    assert tokens.place == len(text)
    bits.fill(questions.field(6, 1))
    check = zlib.adler32(text).to_bytes(4) if questions.field(16) else b""
    return bits.to_bytes() + check + questions.bytes(17)


# Sections 3 and 4


def packed(samples, bits, is_big_endian=True):
    """A row, with zeros in any unused bits."""
    if bits % 8 == 0:
        return b"".join(int(s).to_bytes(bits // 8, "big" if is_big_endian else "little") for s in samples)
    return np.packbits([int(s) >> bit & 1 for s in samples for bit in reversed(range(bits))]).tobytes()


def filtered(kind, row, above, back):
    def prediction(i):
        a, b, c = (row[i - back], above[i], above[i - back]) if i >= back else (0, above[i], 0)
        return [0, a, b, (a + b) // 2, min(a, b, c, key=lambda each: abs(a + b - c - each))][kind]

    return bytes([kind, *((row[i] - prediction(i)) % 256 for i in range(len(row)))])


def as_stored(picture, orientation):
    turned = picture.transpose(1, 0, 2) if orientation >= 5 else picture
    return turned[:: -1 if orientation in (3, 4, 6, 7) else 1, :: -1 if orientation in (2, 3, 7, 8) else 1]


def png_text(questions, picture, bits, is_interlaced):
    text, f, padding, bands = b"", 0, 0, picture.shape[2]
    for left, top, across, down in ADAM7 if is_interlaced else [(0, 0, 1, 1)]:
        rows, above = picture[top::down, left::across], None
        for samples in rows if rows.size else []:
            row = bytearray(packed(samples.ravel().astype(int) % (1 << bits), bits))
            if samples.size * bits % 8:
                padding = questions.field(0, padding)
                row[-1] |= padding
            k = 2 if above is None else int(row == above)
            contexts = [0, k, f & 7, join(k, f & 7), join(k, f & 63), join(k, f & 511), join(k, f)]
            kind = questions.number(5, k, contexts)
            used[f"filter {kind}"] += 1
            text += filtered(kind, row, above or bytes(len(row)), max(bands * bits // 8, 1))
            f, above = (8 * f + kind) & 4095, row
    return text + questions.bytes(1)


def png_chunks(questions, stream, size):
    chunks, number, last = b"", questions.field(18), 0
    while len(chunks) < size:
        last = len(stream) if questions.field(19, len(stream) <= last) else questions.field(20, last)
        named = (b"fdAT" + (number - 1).to_bytes(4) if number else b"IDAT") + stream[:last]
        chunks += (len(named) - 4).to_bytes(4) + named + zlib.crc32(named).to_bytes(4)
        stream, number = stream[last:], number and number + 1
    assert not stream
    return chunks


class Restorer:
    """`picture_of` gives an ordinary file's [height, width, channels], or its indices; `jpeg_of` its JPEG."""

    def __init__(self, file, picture_of, jpeg_of):
        self.file, self.picture_of, self.jpeg_of = file, picture_of, jpeg_of
        self.chunks = reference_container.read(file).chunks

    def original(self):
        data = iter(self.chunks[Kind.PIECES].payload)
        size, original = take_varint(data), b""
        while data.__length_hint__():
            original += self.piece(sized(data))
        assert len(original) == size
        return original

    def piece(self, record):
        assert crc_hqx(record[:-2], 0xFFFF).to_bytes(2) == record[-2:]
        data = iter(record[:-2])
        kind, size, check = next(data), take_varint(data), take(data, 4)
        used[f"kind {kind}"] += 1
        piece = [self.plain, self.jpeg, self.samples, self.png, self.metadata][kind](data, size)
        assert (len(piece), zlib.crc32(piece).to_bytes(4)) == (size, check)
        return piece

    def plain(self, data, size):
        body = bytes(data)
        return body if len(body) == size else zlib.decompress(body, -15)

    def jpeg(self, data, size):
        whole = self.jpeg_of(bytes(data))
        used["tables"] += len(whole) > size
        return whole[:2] + whole[len(whole) - size + 2 :]

    def metadata(self, data, size):
        stored = iter(self.chunks[next(data)].payload)
        block = self.plain(stored, take_varint(stored))
        return zlib_stream(Questions(bytes(data)), block) if next(data) else block

    def samples(self, data, size):
        width, height, bands, bits, flags, padding, span = (take_varint(data) for _ in range(7))
        used.update(f"flag {flag}" for flag in (1, 2, 4) if flags & flag)
        values = np.full((height, width, bands), int.from_bytes(take(data, -(-bits // 8))), object)
        spare = iter(zlib.decompress(sized(data), -15) if padding else b"")
        for shift in [*range(span - 16, 0, -16), 0]:
            used["slices"] += shift > 0
            band = 0
            while band < bands:
                picture = self.picture_of(sized(data)).astype(object)
                values[..., band : band + picture.shape[2]] += picture << shift
                band += picture.shape[2]
        if flags & 2:
            values[..., :3] = values[..., 2::-1].copy()
        rows = values.transpose(2, 0, 1).reshape(-1, width) if flags & 4 else values.reshape(height, -1)
        return b"".join(packed(row % (1 << bits), bits, flags & 1) + take(spare, padding) for row in rows)

    def png(self, data, size):
        bands, bits, is_interlaced, orientation = take(data, 4)
        used[f"orientation {orientation}"] += 1
        file = reference_container.without(self.file, Kind.PIECES) if orientation else sized(data)
        picture = as_stored(self.picture_of(file), orientation)[..., :bands]
        questions = Questions(bytes(data))
        text = png_text(questions, picture, bits, is_interlaced)
        return png_chunks(questions, zlib_stream(questions, text), size)
