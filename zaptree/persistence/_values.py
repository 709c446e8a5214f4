"""Codecs for Python's, NumPy's and pandas' data."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zaptree.persistence._codec import Codec, Fields, as_list, named

NULLABLE_DTYPES = {"str", "string", "boolean", "Float32", "Float64"} | {
    f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)
}
MERSENNE_WORDS = 624


def _dump_dict(mapping: dict) -> Fields:
    return {"keys": list(mapping), "values": list(mapping.values())}


def _build_dict(cls: Any, fields: Fields) -> Any:
    return cls(zip(as_list(fields["keys"]), as_list(fields["values"]), strict=True))


def mapping(location: str) -> Codec:
    """Return the codec of a kind of dict."""
    return Codec(location, _dump_dict, _build_dict, ("keys",), has_identity=False)


def _plain_dtype(name: str) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.kind not in "biufUO":
        raise ValueError(f"the dtype {dtype} is not a number or text")
    return dtype


def _dump_dtype(dtype: np.dtype) -> Fields:
    return {"dtype": _plain_dtype(dtype.str).str}


def _dump_objects(array: np.ndarray) -> Fields:
    """Text goes into two arrays, because millions of marker ids would swell the JSON."""
    items = array.ravel().tolist()
    if set(map(type, items)) != {str}:
        return {"shape": list(array.shape), "items": items}
    utf8 = np.frombuffer("".join(items).encode("utf8", "surrogatepass"), np.uint8)
    ends = np.fromiter(map(len, items), np.int64, len(items)).cumsum()
    return {"shape": list(array.shape), "utf8": utf8, "ends": ends}


def _build_objects(_: Any, fields: Fields) -> np.ndarray:
    if "items" in fields:
        items = as_list(fields["items"])
    else:
        text, ends = fields["utf8"].tobytes().decode("utf8", "surrogatepass"), fields["ends"]
        if ends.ndim != 1 or ends[0] < 0 or ends[-1] != len(text) or (ends[1:] < ends[:-1]).any():
            raise ValueError("a text array does not match its lengths")
        items = [text[start:end] for start, end in pairwise([0, *ends.tolist()])]
    return np.fromiter(items, object, len(items)).reshape(fields["shape"])


def _dump_column(column: pd.Index | pd.Series) -> Fields:
    if isinstance(column.dtype, np.dtype):
        return {"values": column.to_numpy(), "nullable": None}
    if column.dtype.name not in NULLABLE_DTYPES:
        raise ValueError(f"the dtype {column.dtype} is not a number or text")
    return {"values": column.to_numpy(object, na_value=None), "nullable": column.dtype.name}


def _build_column(cls: Any, fields: Fields, **labels: Any) -> Any:
    values, nullable = fields["values"], fields["nullable"]
    if values.ndim != 1 or not (nullable is None or nullable in NULLABLE_DTYPES):
        raise ValueError("a column has the wrong shape or dtype")
    return cls(values, dtype=nullable or values.dtype, copy=False, **labels)


def _dump_frame(frame: pd.DataFrame) -> Fields:
    """A kinship or a table of dosages is one matrix. Any other table is stored by column."""
    labels = {"index": frame.index, "columns": frame.columns, "attrs": frame.attrs}
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        return labels | {"values": frame.to_numpy()}
    return labels | {"values": [_dump_column(column) for _, column in frame.items()]}


def _build_frame(_: Any, fields: Fields) -> pd.DataFrame:
    values, index = fields["values"], fields["index"]
    if isinstance(values, list):
        columns = [_build_column(pd.Series, column) for column in values]
        if any(len(column) != len(index) for column in columns):
            raise ValueError("a table's columns do not match its index")
        frame = pd.DataFrame(dict(enumerate(columns)), None if columns else index, copy=False)
    else:
        frame = pd.DataFrame(values, index, fields["columns"], values.dtype, copy=False)
    frame.index, frame.columns, frame.attrs = index, fields["columns"], fields["attrs"]
    return frame


def _dump_random_state(rng: np.random.RandomState) -> Fields:
    state: Any = rng.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise ValueError("its generator is not the default one")
    return state["state"] | {"has_gauss": state["has_gauss"], "gauss": state["gauss"]}


def _build_random_state(_: Any, fields: Fields) -> np.random.RandomState:
    if not 0 <= fields["pos"] <= MERSENNE_WORDS:  # NumPy would read past the key
        raise ValueError("a RandomState's position is outside its key")
    rng = np.random.RandomState(0)
    rng.set_state(("MT19937", fields["key"], fields["pos"], fields["has_gauss"], fields["gauss"]))
    return rng


VALUES = {
    "dict": mapping("builtins:dict"),
    "tuple": Codec(
        "builtins:tuple",
        lambda items: {"items": list(items)},
        lambda _, fields: tuple(as_list(fields["items"])),
        has_identity=False,
    ),
    "float": Codec(  # only NaN and the infinities, which JSON lacks
        "builtins:float",
        lambda number: {"text": repr(number)},
        lambda _, fields: float(fields["text"]),
        has_identity=False,
    ),
    "slice": Codec(
        "builtins:slice",
        named("start", "stop", "step"),
        lambda _, fields: slice(fields["start"], fields["stop"], fields["step"]),
        has_identity=False,
    ),
    "path": Codec(
        "pathlib:Path",
        lambda path: {"text": path.as_posix()},
        lambda _, fields: Path(fields["text"]),
        has_identity=False,
    ),
    "dtype": Codec(
        "numpy:dtype",
        _dump_dtype,
        lambda _, fields: _plain_dtype(fields["dtype"]),
        has_identity=False,
    ),
    "scalar": Codec(
        "numpy:generic",
        lambda scalar: _dump_dtype(scalar.dtype) | {"value": scalar.item()},
        lambda _, fields: _plain_dtype(fields["dtype"]).type(fields["value"]),
        ("value",),
        has_identity=False,
    ),
    "object array": Codec(
        "numpy:ndarray", _dump_objects, _build_objects, ("items", "utf8", "ends")
    ),
    "RandomState": Codec("numpy.random:RandomState", _dump_random_state, _build_random_state),
    "Index": Codec(
        "pandas:Index",
        lambda index: _dump_column(index) | {"name": index.name},
        lambda cls, fields: _build_column(cls, fields, name=fields["name"]),
        ("values", "name"),
    ),
    "Series": Codec(
        "pandas:Series",
        lambda series: _dump_column(series) | {"index": series.index, "name": series.name},
        lambda cls, fields: _build_column(cls, fields, index=fields["index"], name=fields["name"]),
        ("values", "index", "name"),
    ),
    "DataFrame": Codec(
        "pandas:DataFrame", _dump_frame, _build_frame, ("values", "index", "columns", "attrs")
    ),
}
