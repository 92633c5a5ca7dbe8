"""struct php_layout, from PHP's installed headers."""

from collections.abc import Iterator
from pathlib import Path

from probe import Expression, Headers, Probe, bit, defined_version, find, offset

MEMBERS: dict[str, Expression] = {
    "globals_frame": offset("zend_executor_globals", "current_execute_data"),
    "frame_instruction": offset("zend_execute_data", "opline"),
    "frame_function": offset("zend_execute_data", "func"),
    "frame_previous": offset("zend_execute_data", "prev_execute_data"),
    "frame_flags": offset("zend_execute_data", "This.u1.type_info"),
    "top_bit": bit("ZEND_CALL_TOP"),
    "function_type": offset("zend_function", "type"),
    "function_name": offset("zend_function", "common.function_name"),
    "function_class": offset("zend_function", "common.scope"),
    "function_instructions": offset("zend_function", "op_array.opcodes"),
    "function_instruction_count": offset("zend_function", "op_array.last"),
    "function_file": offset("zend_function", "op_array.filename"),
    "function_first_line": offset("zend_function", "op_array.line_start"),
    "instruction_size": "sizeof(zend_op)",
    "instruction_line": offset("zend_op", "lineno"),
    "class_name": offset("zend_class_entry", "name"),
    "string_length": offset("zend_string", "len"),
    "string_data": offset("zend_string", "val"),
}

TEXT = """
#include <php_config.h>
#undef ZTS
#include <zend.h>
#include <zend_compile.h>
#include <zend_globals.h>
"""


def probes(root: Path) -> Iterator[Probe]:
    header = find(root, "main/php_version.h")
    include = header.parents[1]
    version = defined_version(header, "PHP_MAJOR_VERSION", "PHP_MINOR_VERSION")
    directories = [include, include / "main", include / "Zend", include / "TSRM"]
    yield Probe(version, Headers(TEXT, directories, ["-D_GNU_SOURCE"]), MEMBERS)
