"""Recording an event at its own default rate, and counting its samples."""

import os

from support.lab import await_file_times


def record(lab, event, *command, options=(), **more):
    where = ["--cgroup", lab.cgroup.path] if os.geteuid() == 0 and "preexec_fn" not in more else []
    await_file_times()
    return lab.everprof("record", *where, "-e", event, *options, "--", *command, **more)


def counts(lab, keys="symbol", *options):
    report = lab.json("report", "--by", keys, *options)
    assert report["lost"] == 0
    return {row[keys]: row["samples"] for row in report["rows"]}
