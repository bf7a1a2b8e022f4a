"""Ways to spoil an input."""

import struct
import zlib

EXTREMES = [0, 1, -1, 2, 127, 255, 2**15, 2**31 - 1, -(2**31), 2**32, 2**63 - 1, -(2**63)]
JUNK = [None, "", "\0", "é", [], {}, 1.5, float("nan"), True, 10**30, *EXTREMES]


def spoil(data, rng, reach):
    """Change a few places, most of them within `reach` bytes of the start."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(min(len(data), rng.choice([reach, reach, 2**30])) + 1)
        length, choice = rng.choice([1, 2, 4, 16, 300]), rng.randrange(7)
        if choice < 2 and at < len(data):
            data[at] ^= 1 << rng.randrange(8)
        elif choice < 4:
            data[at : at + length] = rng.randbytes(length)
        elif choice == 4:
            data[at : at + length] = rng.choice([b"\0", b"\xff", b"\0\0\1", b"\0\0\3"]) * length
        else:
            del data[at : at + length if choice == 5 else None]
    return bytes(data)


def spoil_file(data, rng):
    # An MP4's tables are at its end.
    return spoil(data, rng, 3000) if rng.random() < 0.6 else spoil(data[::-1], rng, 3000)[::-1]


def overwrite(data, rng, span):
    """Change a few numbers within `span`, and move nothing, so that the container still holds."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, size = rng.randrange(span.start, span.stop - 4), rng.choice([1, 1, 2, 4])
        number = int.from_bytes(data[at : at + size])
        near = number + 1, number - 1, number ^ 1 << rng.randrange(8 * size)
        data[at : at + size] = (rng.choice([*near, rng.choice(EXTREMES)]) % 256**size).to_bytes(
            size
        )
    return bytes(data)


def spoil_stored(data, rng):
    """The checksum is made right again, or it would stop nearly every input at the door."""
    body = data[:-4]
    body = spoil(body, rng, 600) if rng.random() < 0.5 else overwrite(body, rng, range(len(body)))
    return body + struct.pack("<I", zlib.crc32(body))


def spoil_header(node, rng):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        spoil_header(node[key], rng)
    else:
        node[key] = rng.choice(JUNK)
