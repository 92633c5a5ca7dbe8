"""struct perl_layout, from the headers in Perl's CORE directory."""

from collections.abc import Iterator
from pathlib import Path

from probe import Expression, Headers, Probe, bit, defined_version, find, offset

OPTIONS = ["-D_REENTRANT", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64"]

# config.h has a guard, so what is changed after it holds, and a threaded package serves for both
# kinds of build. Older packages ask for xlocale.h, which glibc has dropped.
CONFIG = """
#include <config.h>
#undef I_XLOCALE
"""
THREADED = """
#ifndef USE_ITHREADS
#error "these headers must come from a Perl with ithreads"
#endif
"""
UNTHREADED = """
#undef USE_ITHREADS
#undef USE_THREADS
#undef USE_REENTRANT_API
#undef MULTIPLICITY
"""


def members(version: tuple[int, int], threaded: bool) -> dict[str, Expression]:
    if version >= (5, 34):
        eval_block = "CXp_EVALBLOCK | CXp_TRY"
    else:
        eval_block = "CXp_TRYBLOCK"
    return {
        "interpreter_statement": offset("PerlInterpreter", "Icurcop") if threaded else None,
        "interpreter_stack": offset("PerlInterpreter", "Icurstackinfo") if threaded else None,
        "stack_contexts": offset("PERL_SI", "si_cxstack"),
        "stack_top": offset("PERL_SI", "si_cxix"),
        "stack_previous": offset("PERL_SI", "si_prev"),
        "context_size": "sizeof(PERL_CONTEXT)",
        "context_type": offset("PERL_CONTEXT", "cx_type"),
        "context_statement": offset("PERL_CONTEXT", "blk_oldcop"),
        "context_return": offset("PERL_CONTEXT", "blk_sub.retop"),
        "context_sub": offset("PERL_CONTEXT", "blk_sub.cv"),
        "sub_type": "CXt_SUB",
        "eval_type": "CXt_EVAL",
        "eval_block_mask": eval_block,
        "statement_line": offset("COP", "cop_line"),
        "statement_file": offset("COP", "cop_file") if threaded else None,
        "statement_file_glob": None if threaded else offset("COP", "cop_filegv"),
        "value_body": offset("SV", "sv_any"),
        "value_flags": offset("SV", "sv_flags"),
        "value_array": offset("SV", "sv_u.svu_hash"),
        "code_type": "SVt_PVCV",
        "code_glob": offset("XPVCV", "xcv_gv_u"),
        "code_stash": offset("XPVCV", "xcv_stash"),
        "code_depth": offset("XPVCV", "xcv_depth"),
        "code_flags": offset("XPVCV", "xcv_flags"),
        "code_named_bit": bit("CVf_NAMED"),
        "glob_name": offset("XPVGV", "xiv_u.xivu_namehek"),
        "glob_stash": offset("XPVGV", "xnv_u.xgv_stash"),
        "stash_extra": offset("struct xpvhv_with_aux", "xhv_aux") if version >= (5, 36) else None,
        "stash_max": offset("XPVHV", "xhv_max"),
        "extra_name": offset("struct xpvhv_aux", "xhv_name_u"),
        "extra_name_count": offset("struct xpvhv_aux", "xhv_name_count"),
        "key_length": offset("HEK", "hek_len"),
        "key_data": offset("HEK", "hek_key"),
    }


def probes(root: Path) -> Iterator[Probe]:
    header = find(root, "CORE/patchlevel.h")
    version = defined_version(header, "PERL_REVISION", "PERL_VERSION")
    for threaded in False, True:
        text = CONFIG + (THREADED if threaded else UNTHREADED)
        text += "#include <EXTERN.h>\n#include <perl.h>\n"
        yield Probe(version, Headers(text, [header.parent], OPTIONS),
                    members(version, threaded), threaded)
