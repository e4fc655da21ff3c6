"""Ways to damage a good input, for the property tests of parsers."""

import copy
import json

from hypothesis import strategies as st

JUNK = st.sampled_from(
    [
        *(None, True, 0, -1, 1.5, 10**6, 10**18, 10**30, 1e308, "", "x", "../../etc", "/dev/zero", "\0", "[b]\x1b[2J"),
        *([], [None], [[]], ["x"], [0], [{}], {}, {"x": None}, {"type": "x"}, {"role": "user"}),
    ]
)


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        # The first few entries of a long list stand for the rest.
        if not isinstance(key, int) or key < 3:
            yield from _places(value[key])


@st.composite
def wrong_values(draw, value):
    """The JSON value with one to three of its parts replaced or removed."""
    root = [copy.deepcopy(value)]
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(root))
        owner, key = places[draw(st.integers(0, len(places) - 1))]
        if owner is not root and draw(st.integers(0, 4)) == 0:
            del owner[key]
        else:
            owner[key] = copy.deepcopy(draw(JUNK))
    return root[0]


@st.composite
def wrong_bytes(draw, data, pieces=(b"",)):
    """The bytes with one to three stretches replaced by noise, by one of `pieces`, or by another stretch."""
    for _ in range(draw(st.integers(1, 3))):
        start, other = draw(st.integers(0, len(data))), draw(st.integers(0, len(data)))
        new = draw(st.binary(max_size=3) | st.sampled_from(pieces) | st.just(data[other : other + 30]))
        data = data[:start] + new + data[start + draw(st.sampled_from([0, 1, 5, 40, len(data)])) :]
    return data


@st.composite
def wrong_file(draw, data):
    """Damaged as JSON, as JSON Lines, or as bytes."""
    lines = [data] if data.startswith(b"{\n") else data.splitlines(keepends=True) or [b""]
    number = draw(st.integers(0, len(lines) - 1))
    try:
        value = json.loads(lines[number])
    except ValueError:
        return draw(wrong_bytes(data))
    if draw(st.integers(0, 5)) == 0:
        return draw(wrong_bytes(data))
    lines[number] = json.dumps(draw(wrong_values(value))).encode() + b"\n"
    return b"".join(lines)


def texts(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=20).map("".join)
