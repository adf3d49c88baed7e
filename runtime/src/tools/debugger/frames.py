"""Answers the debugger's questions about a frame of the Python host that this runs inside."""

from __future__ import annotations

import inspect
import itertools
import json
import sys
from types import FrameType
from typing import Any, Iterator

MAX_TEXT = 1000
SEQUENCES = (list, tuple)


def answer(text: str) -> bytes:
    """Gives a `Result<Vec<Variable>>` as JSON."""
    request = json.loads(text)
    try:
        frame = find_frame(request["function"], request["line"], request["twins"])
        found = named_values(frame, request["question"])
        result: dict[str, Any] = {"Ok": [describe(*entry) for entry in found]}
    except Exception as error:  # An expression of the user's may raise anything.
        is_refusal = is_from(error, "pyopencl") and "OUT_OF_RESOURCES" in str(error)
        refusal = "No OpenCL call can be made inside this one. Print the buffer or the array itself."
        result = {"Err": refusal if is_refusal else f"{type(error).__name__}: {error}"}
    return json.dumps(result).encode()


def find_frame(function: str, line: int, twins: int) -> FrameType:
    frame = inspect.currentframe()
    while frame:
        if (frame.f_code.co_name, frame.f_lineno) == (function, line) and frame.f_globals is not globals():
            if twins == 0:
                return frame
            twins -= 1
        frame = frame.f_back
    raise LookupError("the call that made this launch has returned")


def named_values(frame: FrameType, question: dict[str, Any]) -> list[tuple[str, str, Any]]:
    """Each value that is asked for, after its name and an expression for it."""
    kind, expression = question["kind"], question.get("expression", "")
    if kind == "pause":
        pause(frame)
        return []
    if kind in ("locals", "arguments"):
        info = inspect.getargvalues(frame)
        arguments = {*info.args, info.varargs, info.keywords}
        wanted = (item for item in frame.f_locals.items() if (item[0] in arguments) == (kind == "arguments"))
        return [(name, name, value) for name, value in wanted if name in arguments or is_data(name, value)]
    value = eval(expression.strip(), {**frame.f_globals, **frame.f_locals})
    if kind == "evaluate":
        return [(expression, expression, value)]
    whole = expression if all(c.isalnum() or c in "_.[]" for c in expression) else f"({expression})"
    start = question["start"]
    page = itertools.islice(parts(value), start, start + min(question["count"], 10_000))
    return [(suffix.lstrip("."), whole + suffix, part) for suffix, part in page]


def pause(frame: FrameType) -> None:
    pydevd: Any = sys.modules.get("pydevd")
    if pydevd is None:
        raise RuntimeError("debugpy is not running in the host, so it goes on")
    pydevd.settrace(suspend=True, stop_at_frame=frame)


def is_data(name: str, value: Any) -> bool:
    is_code = inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value)
    return not is_code and not name.startswith("__")


def is_from(value: Any, package: str) -> bool:
    return any(base.__module__.partition(".")[0] == package for base in type(value).__mro__)


def is_indexed(value: Any) -> bool:
    return isinstance(value, SEQUENCES) or (is_from(value, "numpy") and getattr(value, "ndim", 0) > 0)


def parts(value: Any) -> Iterator[tuple[str, Any]]:
    if is_indexed(value):
        return ((f"[{index}]", part) for index, part in enumerate(value))
    if isinstance(value, dict):
        return ((f"[{key!r}]", part) for key, part in value.items())
    members = getattr(value, "__dict__", {})
    return ((f".{name}", part) for name, part in members.items() if is_data(name, part))


def is_of_pyopencl(value: Any, class_name: str) -> bool:
    """Asks only the type: a `Program` takes any unknown attribute for a kernel, and tries to make it."""
    return is_from(value, "pyopencl") and any(base.__name__ == class_name for base in type(value).__mro__)


def memory_object(value: Any) -> int | None:
    """The `cl_mem` of a buffer, an image, or an array that starts where its buffer does."""
    if is_of_pyopencl(value, "Array") and value.offset == 0:
        value = value.base_data
    return int(value.int_ptr) if is_of_pyopencl(value, "MemoryObjectHolder") else None


def shown(value: Any) -> str:
    # Showing a PyOpenCL array reads it, and no OpenCL call can be made here. One may be inside any value.
    if is_of_pyopencl(value, "Array"):
        return f"<{type(value).__name__}>"
    try:
        text = " ".join(repr(value).split()) if is_from(value, "numpy") else repr(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "..."


def literal(number: Any) -> str:
    """Digits that give the same number in Python and in a kernel. A float32's own would be read as a double."""
    plain = number.item() if is_from(number, "numpy") else number
    return str(int(plain) if isinstance(plain, bool) else plain)


def describe(name: str, expression: str, value: Any) -> dict[str, Any]:
    is_number = isinstance(value, (int, float)) or (is_from(value, "numpy") and getattr(value, "ndim", 1) == 0)
    count = len(value) if is_indexed(value) or isinstance(value, dict) else sum(1 for _ in parts(value))
    fields = {
        "text": shown(value),
        "type_name": type(value).__name__,
        "expression": expression,
        "children": count,
        "indexed": is_indexed(value),
        "assignable": False,
        "literal": literal(value) if is_number else None,
        "memory_object": memory_object(value),
    }
    return {"name": name, "value": fields}
