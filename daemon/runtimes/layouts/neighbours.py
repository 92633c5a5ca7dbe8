"""Versions whose headers neither Debian nor conda-forge has, as differences from a neighbour.

Each is written whenever its neighbour is. The comment on each says what it rests on.
Remove a row once the version's own headers can be had.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from probe import Expression, Probe


@dataclass
class Difference:
    language: str
    version: tuple[int, int]
    neighbour: tuple[int, int]
    members: dict[str, Expression]


DIFFERENCES = [
    # From the declarations of 8.3 that reliforp/reli-prof extracted from php-src, in its v83.h.
    # run_time_cache moved before T, which removed 8 bytes of padding.
    # That file lacks ZEND_CALL_TOP, which is the same in 8.1, 8.2, 8.4 and 8.5.
    Difference("php", (8, 3), (8, 2), {
        "function_instructions": "80",
        "function_instruction_count": "76",
        "function_file": "144",
        "function_first_line": "152",
    }),
    # From the bindings that the crate rbspy-ruby-structs 0.55.0 generated from the source of 4.0.6,
    # and by following this table through a running 4.0.6 to its classes, labels, files and lines.
    Difference("ruby", (4, 0), (3, 4), {"class_attached": ["136"]}),
    # 5.36 and 5.40 agree in every member.
    Difference("perl", (5, 38), (5, 36), {}),
    # 5.32 and 5.36 differ in two members that both read: try {} came with 5.34, and the extra part
    # of a hash moved into its body with 5.36.
    Difference("perl", (5, 34), (5, 36), {"stash_extra": None}),
]


def with_neighbours(language: str, probe: Probe) -> Iterator[Probe]:
    yield probe
    for difference in DIFFERENCES:
        if (difference.language, difference.neighbour) == (language, probe.version):
            yield replace(probe, version=difference.version,
                          members={**probe.members, **difference.members})
