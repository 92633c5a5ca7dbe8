"""struct python_layout, from CPython's installed headers."""

from collections.abc import Iterator
from pathlib import Path

from probe import Expression, Headers, Probe, bit, defined_version, find, offset

# The member of _Py_DebugOffsets that has the same meaning as ours, and the version that added it.
PUBLISHED = {
    "runtime_interpreters": ("runtime_state.interpreters_head", (3, 13)),
    "interpreter_next": ("interpreter_state.next", (3, 13)),
    "interpreter_threads": ("interpreter_state.threads_head", (3, 13)),
    "thread_next": ("thread_state.next", (3, 13)),
    "thread_id": ("thread_state.thread_id", (3, 13)),
    "thread_frame": ("thread_state.current_frame", (3, 13)),
    "frame_previous": ("interpreter_frame.previous", (3, 13)),
    "frame_code": ("interpreter_frame.executable", (3, 13)),
    "frame_position": ("interpreter_frame.instr_ptr", (3, 13)),
    "frame_owner": ("interpreter_frame.owner", (3, 13)),
    "frame_copy": ("interpreter_frame.tlbc_index", (3, 14)),
    "object_type": ("pyobject.ob_type", (3, 13)),
    "code_name": ("code_object.qualname", (3, 13)),
    "code_file": ("code_object.filename", (3, 13)),
    "code_first_line": ("code_object.firstlineno", (3, 13)),
    "code_lines": ("code_object.linetable", (3, 13)),
    "code_instructions": ("code_object.co_code_adaptive", (3, 13)),
    "code_copies": ("code_object.co_tlbc", (3, 14)),
    "bytes_size": ("bytes_object.ob_size", (3, 13)),
    "bytes_data": ("bytes_object.ob_sval", (3, 13)),
    "string_length": ("unicode_object.length", (3, 13)),
    "string_state": ("unicode_object.state", (3, 13)),
    "ascii_data": ("unicode_object.asciiobject_size", (3, 13)),
    "compact_data": ("unicode_object.compactunicodeobject_size", (3, 15)),
}

INTERNAL_HEADERS = ["pystate", "runtime", "interp", "frame", "interpframe", "code"]


def state_bit(name: str) -> str:
    """The position of a bit field, which offsetof() cannot give."""
    return bit("({ union { __typeof__(((PyASCIIObject *)0)->state) state; unsigned word; } u;"
               f" u.word = 0; u.state.{name} = 1; u.word; }})")


def members(version: tuple[int, int], threaded: bool) -> dict[str, Expression]:
    def by_version(struct: str, names: dict[int, str | None]) -> str | None:
        """names maps a minor version to the member's name from then on."""
        name = names.get(max((minor for minor in names if (3, minor) <= version), default=0))
        return offset(struct, name) if name else None

    thread, code = "PyThreadState", "PyCodeObject"
    frame = "_PyInterpreterFrame" if version >= (3, 11) else "PyFrameObject"
    cframe = "_PyCFrame" if version >= (3, 11) else "CFrame"
    copies = threaded and version >= (3, 14)
    return {
        "runtime_interpreters": offset("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": offset("PyInterpreterState", "next"),
        "interpreter_threads": by_version("PyInterpreterState",
                                          {8: "tstate_head", 11: "threads.head"}),
        "thread_next": offset(thread, "next"),
        "thread_id": offset(thread, "thread_id"),
        "thread_frame": by_version(thread, {8: "frame", 11: None, 13: "current_frame"}),
        "thread_cframe": by_version(thread, {10: "cframe", 13: None}),
        "cframe_previous": by_version(cframe, {10: "previous", 13: None}),
        "cframe_frame": by_version(cframe, {11: "current_frame", 13: None}),
        "frame_previous": by_version(frame, {8: "f_back", 11: "previous"}),
        "frame_code": by_version(frame, {8: "f_code", 13: "f_executable"}),
        "frame_position": by_version(frame, {8: "f_lasti", 11: "prev_instr", 13: "instr_ptr"}),
        "frame_is_entry": by_version(frame, {11: "is_entry", 12: None}),
        "frame_owner": by_version(frame, {12: "owner"}),
        "frame_copy": offset(frame, "tlbc_index") if copies else None,
        "object_type": offset("PyObject", "ob_type"),
        "code_name": by_version(code, {8: "co_name", 11: "co_qualname"}),
        "code_file": offset(code, "co_filename"),
        "code_first_line": offset(code, "co_firstlineno"),
        "code_lines": by_version(code, {8: "co_lnotab", 10: "co_linetable"}),
        "code_instructions": by_version(code, {11: "co_code_adaptive"}),
        "code_copies": offset(code, "co_tlbc") if copies else None,
        "copies_entries": offset("_PyCodeArray", "entries") if copies else None,
        "bytes_size": offset("PyBytesObject", "ob_base.ob_size"),
        "bytes_data": offset("PyBytesObject", "ob_sval"),
        "string_length": offset("PyASCIIObject", "length"),
        "string_state": offset("PyASCIIObject", "state"),
        "string_kind_bit": state_bit("kind"),
        "string_compact_bit": state_bit("compact"),
        "string_ascii_bit": state_bit("ascii"),
        "ascii_data": "sizeof(PyASCIIObject)",
        "compact_data": "sizeof(PyCompactUnicodeObject)",
    }


def probes(root: Path) -> Iterator[Probe]:
    include = find(root, "patchlevel.h").parent
    version = defined_version(include / "patchlevel.h", "PY_MAJOR_VERSION", "PY_MINOR_VERSION")
    text = "#include <Python.h>\n#include <frameobject.h>\n"
    for name in INTERNAL_HEADERS:
        if (include / f"internal/pycore_{name}.h").exists():
            text += f"#include <internal/pycore_{name}.h>\n"
    for threaded in [False, True] if version >= (3, 13) else [False]:
        options = ["-DPy_BUILD_CORE", "-DNDEBUG"]
        # pyconfig.h has a guard, so this decides whichever way the package was built.
        choice = "#include <pyconfig.h>\n#undef Py_GIL_DISABLED\n"
        if threaded:
            choice += "#define Py_GIL_DISABLED 1\n"
        layout = members(version, threaded)
        published = {member: offset("_Py_DebugOffsets", name) + " / 8"
                     for member, (name, since) in PUBLISHED.items()
                     if version >= since and layout[member]}
        headers = Headers(choice + text, [include, include / "internal/mimalloc"], options)
        yield Probe(version, headers, layout, threaded, published)
