"""For tests that judge what a timer sampled."""

import math


def margin(percent, samples):
    """Four standard deviations of a sampled share, in points. Chance alone exceeds that once in
    16,000 times."""
    return 4 * math.sqrt(percent * (100 - percent) / samples)


def user_rows(lab, keys, *arguments):
    """Rows outside the kernel, with their shares of that. Interrupts count as the workload's time
    in the kernel, so a share of the whole varies with what else the machine does."""
    rows = lab.rows(keys if "image" in keys.split(",") else keys + ",image", *arguments)
    kept = [row for row in rows if row["image"] != "[kernel]"]
    whole = sum(row["percent"] for row in kept)
    assert whole > 70, rows
    return [{**row, "percent": 100 * row["percent"] / whole} for row in kept]
