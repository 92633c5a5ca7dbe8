"""struct ruby_layout.

Up to 3.2, Ruby installs its internals in the header for MJIT. Later versions need the source tree,
and the config.h of any build of that version.
"""

from collections.abc import Iterator
from pathlib import Path

from probe import Expression, Headers, Probe, bit, defined_version, find, offset

INTERNAL_HEADERS = """
#include "vm_core.h"
#include "iseq.h"
#include "internal/class.h"
#include "internal/imemo.h"
"""

# st.c keeps this private. Its members are hash, key and record.
TABLE_ENTRY_RECORD = "sizeof(st_index_t) + sizeof(st_data_t)"


def class_paths(version: tuple[int, int]) -> tuple[list[str], list[str]]:
    """The paths to a class's name, and to a singleton class's object."""
    if version >= (3, 3):
        whole = "struct RClass_and_rb_classext_t"
        return ([offset(whole, "classext.classpath")],
                [offset(whole, "classext.as.singleton_class.attached_object")])
    if version == (3, 2):
        first_variable = ["sizeof(struct RClass) + " + offset("rb_classext_t", "iv_ptr"), "0"]
    else:
        first_variable = [offset("struct RClass", "ptr"), offset("rb_classext_t", "iv_tbl"),
                          offset("st_table", "entries"), TABLE_ENTRY_RECORD]
    return first_variable, first_variable


def members(version: tuple[int, int]) -> dict[str, Expression]:
    thread, context, frame = "rb_thread_t", "rb_execution_context_t", "rb_control_frame_t"
    body, string, array = "struct rb_iseq_constant_body", "struct RString", "struct RArray"
    class_name, class_attached = class_paths(version)
    if version >= (3, 2):
        thread_id = [offset(thread, "nt"), offset("struct rb_native_thread", "thread_id")]
    else:
        thread_id = [offset(thread, "thread_id")]
    return {
        "vm_main_thread": offset("rb_vm_t", "ractor.main_thread"),
        "thread_node": offset(thread, "lt_node"),
        "thread_vm": offset(thread, "vm"),
        "thread_context": offset(thread, "ec"),
        "thread_id": thread_id,
        "context_stack": offset(context, "vm_stack"),
        "context_stack_size": offset(context, "vm_stack_size"),
        "context_frame": offset(context, "cfp"),
        "frame_size": f"sizeof({frame})",
        "frame_pc": offset(frame, "pc"),
        "frame_iseq": offset(frame, "iseq"),
        "frame_environment": offset(frame, "ep"),
        "iseq_body": offset("rb_iseq_t", "body"),
        "body_size": offset(body, "iseq_size"),
        "body_instructions": offset(body, "iseq_encoded"),
        "body_path": offset(body, "location.pathobj"),
        "body_label": offset(body, "location.label"),
        "body_first_line": offset(body, "location.first_lineno"),
        "first_line_is_fixnum": f"sizeof((({body} *)0)->location.first_lineno) == sizeof(VALUE)",
        "body_lines": offset(body, "insns_info.body"),
        "body_line_count": offset(body, "insns_info.size"),
        "body_line_index": offset(body, "insns_info.succ_index_table"),
        "line_entry_size": "sizeof(struct iseq_insn_info_entry)",
        "method_type": "imemo_ment",
        "variables_type": "imemo_svar",
        "variables_method": offset("struct vm_svar", "cref_or_me"),
        "method_owner": offset("rb_callable_method_entry_t", "owner"),
        "singleton_bit": bit("RUBY_FL_SINGLETON"),
        "class_name": class_name,
        "class_attached": class_attached,
        "string_heap_bit": bit("RSTRING_NOEMBED"),
        "string_length": offset(string, "len" if version >= (3, 3) else "as.heap.len"),
        "string_length_shift": "RSTRING_EMBED_LEN_SHIFT" if version < (3, 2) else None,
        "string_pointer": offset(string, "as.heap.ptr"),
        "string_embedded": offset(string, "as.embed.ary"),
        "array_embedded_bit": bit("RARRAY_EMBED_FLAG"),
        "array_pointer": offset(array, "as.heap.ptr"),
        "array_embedded": offset(array, "as.ary"),
    }


def probes(root: Path) -> Iterator[Probe]:
    if any(root.rglob("vm_core.h")):
        tree = find(root, "vm_core.h").parent
        version_header = tree / "include/ruby/version.h"
        config = find(root, "ruby/config.h").parents[1]
        headers = Headers(INTERNAL_HEADERS, [tree, tree / "include", config], ["-DRUBY_EXPORT"])
    else:
        version_header = find(root, "ruby/version.h")
        # This header was preprocessed for one machine, so the sizes of its pthread types are wrong
        # for the other. Every member that we read comes before them.
        headers = Headers(f'#include "{find(root, "rb_mjit_min_header-*.h")}"\n', [])
    version = defined_version(version_header, "RUBY_API_VERSION_MAJOR", "RUBY_API_VERSION_MINOR")
    yield Probe(version, headers, members(version))
