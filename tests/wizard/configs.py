"""Valid configs, drawn from the schema itself, so that a new key or kind is drawn too."""

from types import NoneType
from typing import Any, Literal, get_args, get_origin

from hypothesis import reject
from hypothesis import strategies as st
from pydantic import BaseModel, JsonValue, ValidationError

from workbench.config.outline import alternatives
from workbench.config.schema import Config

LOOKS_LIKE_YAML = [
    *["007", "1e3", "1_000", "0x1F", ".inf", "2026-01-01", "12:30", "no", "null", "true", *"~-?*&!|>%@#="],
    *["<<", "[a]", "{a}", '"a"', "'a'", "a,b", "a.b"],
    *["a: b", "a #b", " a", "a ", "a  b", "a\nb\n", "a\r\nb", "a\tb", "\\boxed{}", "⏎", "\x85", "\u2028", "\ufeff"],
]
WELL_FORMED = ["agent.py:solve", "http://127.0.0.1:9/v1", "word", ["word"], {"type": "object"}, 1]
"""For a required value that has a form of its own."""

texts = st.text(max_size=12) | st.sampled_from(LOOKS_LIKE_YAML) | st.sampled_from(WELL_FORMED[:3])
names = st.from_regex(r"[a-z]{1,5}", fullmatch=True) | texts.filter(bool)
PLAIN = {
    str: texts,
    int: st.integers(0, 64) | st.integers(),
    float: st.floats(0, 1) | st.floats(allow_nan=False, allow_infinity=False),
    bool: st.booleans(),
    NoneType: st.none(),
}
anything = st.recursive(
    st.one_of(*PLAIN.values()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)


def values(annotation):
    def one(option):
        origin, inner = get_origin(option), get_args(option)
        if origin is Literal:
            return st.sampled_from(inner)
        if origin in (list, tuple):
            return st.lists(values(inner[0]), max_size=3)
        if origin is dict:
            return st.dictionaries(names, values(inner[1]), min_size=1, max_size=3)
        if option is Any or option is JsonValue:
            return anything
        return section(option) if issubclass(option, BaseModel) else PLAIN[option]

    return st.one_of(*map(one, alternatives(annotation)))


@st.composite
def section(draw, model):
    """Draws freely, then takes out or replaces whatever the schema's validators refuse."""
    fields = {info.alias or name: info for name, info in model.model_fields.items()}
    needed = [key for key, info in fields.items() if info.is_required() or key in ("agent", "kind", "scorer")]
    chosen = draw(st.lists(st.sampled_from(list(fields)), unique=True, max_size=8))
    data = {key: draw(values(fields[key].annotation)) for key in dict.fromkeys([*chosen, *needed])}
    others = list(data.get("components", ()))
    if others[1:] and draw(st.booleans()):
        data["success"] = data["components"][others[0]]["only_if"] = others[-1]
    spares = {key: iter(WELL_FORMED) for key in fields}
    while True:
        try:
            model.model_validate(data)
            return data
        except ValidationError as invalid:
            error = invalid.errors()[0]
        optional = [key for key in data if key not in needed]
        mentioned = [key for key in fields if key in error["msg"] and key not in ("kind", "scorer")]
        key = next(
            iter([*error["loc"][:1], *(key for key in optional if key in mentioned), *mentioned, *optional]), None
        )
        if key in optional:
            del data[key]
        elif key is None or (spare := next(spares[key], None)) is None:
            reject()
        else:
            data[key] = spare


configs = section(Config)
