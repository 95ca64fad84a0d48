"""Dtypes and attributes, between Python and the forms that the engine keeps them in."""

from __future__ import annotations

import ast
import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgpack
import numpy as np

from ._errors import UsageError

# python-blosc2's extensions of MessagePack.
_COMPLEX, _SET, _NUMPY = 44, 45, 46
_TUPLE = "__tuple__"


@lru_cache(maxsize=256)
def parse_dtype(text: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(ast.literal_eval(text) if text[0] in "[{" else text)
    return dtype


def dtype_text(dtype: np.dtype[Any]) -> str:
    if dtype.hasobject or dtype.kind not in "biufcSUVMm" or dtype.isbuiltin == 2:
        raise UsageError(f"the dtype {dtype} is not one of NumPy's own of a fixed size")
    literal = _literal(dtype)
    return literal if isinstance(literal, str) else repr(literal)


def _literal(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype is not None:
        return _literal(dtype.subdtype[0]), dtype.subdtype[1]
    if not dtype.names or dtype.fields is None:
        return dtype.str
    fields = [dtype.fields[name] for name in dtype.names]
    return {
        "names": list(dtype.names),
        "formats": [_literal(field[0]) for field in fields],
        "offsets": [field[1] for field in fields],
        "itemsize": dtype.itemsize,
    }


def pack_attributes(attributes: Mapping[Any, Any]) -> dict[str, bytes]:
    packed = {}
    for name, value in attributes.items():
        try:
            if not isinstance(name, str):
                raise TypeError("its name is not a string")
            packed[name] = _pack(value)
        except (TypeError, ValueError, OverflowError) as error:
            raise UsageError(f"the attribute {name!r} cannot be stored: {error}") from None
    return packed


def _pack(value: Any) -> bytes:
    packed: bytes = msgpack.packb(value, default=_simplify, strict_types=True)
    return packed


def _simplify(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return value.tolist()
    if isinstance(value, np.float64 | np.int64 | np.bool_ | np.str_ | np.bytes_):
        return value.item()
    if isinstance(value, np.ndarray | np.generic):
        described = {"dtype": {"str": dtype_text(value.dtype)}, "shape": list(value.shape)}
        return msgpack.ExtType(_NUMPY, _pack({**described, "data": value.tobytes()}))
    if isinstance(value, complex):
        return msgpack.ExtType(_COMPLEX, struct.pack(">dd", value.real, value.imag))
    if isinstance(value, set | frozenset):
        return msgpack.ExtType(_SET, _pack(sorted(value, key=repr)))
    if isinstance(value, tuple):
        return [_TUPLE, *value]
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def unpack_attributes(packed: Mapping[str, bytes]) -> dict[str, Any]:
    """What is not MessagePack, as C programs may write, stays bytes."""
    attributes = {}
    for name, value in packed.items():
        try:
            attributes[name] = _unpack(value)
        except (ValueError, TypeError, KeyError, SyntaxError, struct.error):
            attributes[name] = value
    return attributes


def _unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_extension, list_hook=_tuple, strict_map_key=False)


def _tuple(items: list[Any]) -> Any:
    return tuple(items[1:]) if items and isinstance(items[0], str) and items[0] == _TUPLE else items


def _extension(code: int, data: bytes) -> Any:
    if code == _COMPLEX:
        return complex(*struct.unpack(">dd", data))
    if code == _SET:
        return set(_unpack(data))
    parts = _unpack(data) if code == _NUMPY else {}
    if "data" not in parts or "str" not in parts["dtype"]:
        return msgpack.ExtType(code, data)
    values = np.frombuffer(parts["data"], parse_dtype(parts["dtype"]["str"]))
    return values.reshape(parts["shape"]).copy()[()]
