"""The plain fields of a pickled object, read without importing or calling anything.

`pickletools.genops` only decodes opcodes. This module follows them with its own stack, on which
every class, and every call of one, is an inert record.
"""

import io
import pickletools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from warehouse.parse.enums import value_of_member
from warehouse.parse.limits import MAX_DEPTH, MAX_SETTINGS, MAX_SIDECAR_BYTES, Refused, too_large

# Real argument objects take about a thousand opcodes, and hold a few hundred values.
_MAX_STEPS = MAX_SETTINGS
#: A pickle can use one text or number many times, so a longer one is dropped as it is read.
_MAX_TEXT = 10_000
_MAX_BITS = 1024
#: Places in the memo past this one could be chosen to collide in a dict.
_MAX_MEMO_PLACE = 2**32
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = ("INT", "BININT", "LONG", "FLOAT", "BINFLOAT")
_TEXTS = ("STRING", "UNICODE", "BYTES", "BYTEARRAY")
_NO_EFFECT = {"PROTO", "FRAME", "READONLY_BUFFER"}


@dataclass(eq=False)
class _Object:
    """A class, or what calling one would have made."""

    #: A class's own name.
    name: str = ""
    arguments: Any = None
    #: What BUILD would have set.
    state: Any = None
    #: What would have been added to it as a container.
    items: Any = None


def read_pickled_fields(data: bytes) -> dict[str, Any]:
    """The attributes of the object in a `torch.save` zip or a bare pickle, as JSON-like values."""
    try:
        stream = io.BytesIO(_unzip(data) if data.startswith(b"PK") else data)
        budget = iter(range(_MAX_STEPS))
        # Before torch 1.6, a magic number, a version and system details come first.
        root = _follow(stream, budget)
        if isinstance(root, int):
            for _ in range(3):
                root = _follow(stream, budget)
        fields = _plain(root, (), iter(range(_MAX_STEPS)))
    except Refused:
        raise
    except Exception as error:  # Damaged zips and pickles fail in a dozen different types.
        raise Refused("unreadable", f"It is no readable pickle ({type(error).__name__}).") from None
    if not isinstance(fields, dict):
        raise Refused("unreadable", "The pickle holds no object with fields.")
    return fields


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
        # zipfile expands the other methods without regard to how much was asked for.
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refused("unreadable", "It is a zip that torch.save did not write.")
        with archive.open(name) as member:
            pickled = member.read(MAX_SIDECAR_BYTES + 1)
    if len(pickled) > MAX_SIDECAR_BYTES:
        raise too_large(MAX_SIDECAR_BYTES)
    return pickled


def _spend(budget: Iterator[int]) -> None:
    if next(budget, None) is None:
        raise Refused("too_large", f"The pickle passes the limit of {_MAX_STEPS:,} values.")


def _follow(stream: io.BytesIO, budget: Iterator[int]) -> Any:
    """Follow one pickle's opcodes to its STOP."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(stream):
        _spend(budget)
        name = opcode.name
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith("PUT") or name == "MEMOIZE":
            if abs(argument or 0) > _MAX_MEMO_PLACE:
                raise ValueError("no such place in the memo")
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])
        elif name == "STOP":
            break
        elif name not in _NO_EFFECT:
            takes = opcode.stack_before
            if pickletools.markobject in takes:
                first = marks.pop() - takes.index(pickletools.markobject)
            else:
                first = len(stack) - len(takes)
            if first < 0:
                raise ValueError("stack underflow")
            operands, stack[first:] = stack[first:], []
            stack += [_result(name, argument, operands)] * len(opcode.stack_after)
    return stack[-1]


def _result(name: str, argument: Any, operands: list[Any]) -> Any:
    """What an opcode leaves on the stack. Every sequence and set is a list here."""
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    if name.startswith(_LITERALS) or any(text in name for text in _TEXTS):
        return None if _is_too_long(argument) else argument
    if name.endswith("DICT"):
        return _pairs(operands)
    if name.endswith(("LIST", "SET")) or "TUPLE" in name:
        return operands
    if name.endswith("GLOBAL"):
        # The module and the name come in the opcode itself, or else from the stack.
        written = argument or operands[1]
        return _Object(written.rpartition(" ")[2] if isinstance(written, str) else "")
    if name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
        return _Object(arguments=operands[1])
    if name == "BUILD":
        operands[0].state = operands[1]
    elif name.startswith("SETITEM"):
        _container(operands[0], {}).update(_pairs(operands[1:]))
    elif name.startswith(("APPEND", "ADDITEMS")):
        _container(operands[0], []).extend(operands[1:])
    elif name != "DUP":
        return _Object()
    return operands[0]


def _is_too_long(literal: Any) -> bool:
    if isinstance(literal, int):
        return literal.bit_length() > _MAX_BITS
    return isinstance(literal, str) and len(literal) > _MAX_TEXT


def _pairs(flat: list[Any]) -> dict[str, Any]:
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return {str(key): value for key, value in pairs if isinstance(key, str | int)}


def _container(target: Any, empty: Any) -> Any:
    if not isinstance(target, _Object):
        return target
    if target.items is None:
        target.items = empty
    return target.items


def _plain(value: Any, parents: tuple[int, ...], budget: Iterator[int]) -> Any:
    """`value` as dicts, lists and scalars. The budget bounds what shared references multiply."""
    _spend(budget)
    if isinstance(value, str | int | float):
        return value
    if id(value) in parents or len(parents) >= MAX_DEPTH:
        return None
    parents = (*parents, id(value))
    if isinstance(value, dict):
        return {key: _plain(item, parents, budget) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, parents, budget) for item in value]
    if isinstance(value, _Object):
        return _plain(_content(value), parents, budget)
    return None


def _content(made: _Object) -> Any:
    match made.items, made.state, made.arguments:
        case (dict() | list() as items, _, _):
            return items
        case (_, dict() as fields, _) | (_, [dict() as fields, _], _):
            return fields
        # An enum is a call with its value, and a set is a call with a list.
        case (_, _, [value]):
            return value
        # Some versions of Python write an enum as getattr(Class, name).
        case (_, _, [_Object(name=enum, arguments=None), str() as member]):
            return value_of_member(enum, member)
    return None
