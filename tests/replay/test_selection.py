"""What a selection matches, and what is said if it matches nothing."""


def test_a_selection_that_matches_nothing_says_what_there_is(lab):
    program = lab.compile("watched", "watched.c")
    lab.machine.start().launch(program, cgroup="/db.slice/postgresql@15-main.service").run("burn")
    lab.machine.stop()
    assert lab.json("report", "--unit", "postgresql")["samples"] == 100
    for selection, listed in {
        "--unit=postgres": "units: postgresql@15-main.service",
        "--cgroup=web": "cgroups: /db.slice/postgresql@15-main.service",
        "--comm=worker": "threads: watched",
        "--symbol=brun": "symbols: burn",
        "--event=page-faults": "give '-e page-faults' to 'everprof start'",
    }.items():
        assert listed in lab.everprof("report", selection).stderr
