"""everprof report: keys, selections and formats, on one recording."""

import csv
import itertools
import re
import socket

import pytest

from support import count, share
from support.simulator import KERNEL_SYMBOLS, KERNEL_TEXT

KEYS = (
    "event image image_id build_id app comm symbol file line address cgroup unit pid tid cpu time"
    " host"
).split()
MEASURES = ["event", "samples", "weight", "percent", "percent_of_total", "cpu_seconds", "cores"]


@pytest.fixture(scope="module")
def lab(module_lab):
    """0.6 s of `alpha`, in two threads, and 0.3 s each of a library and the kernel in `beta`."""
    lab = module_lab
    lab.alpha = lab.compile("alpha", "actor.c", "-Wl,--build-id=0xabcdef0123")
    machine = lab.machine.start("--separate", "thread,cpu", "-F", 2000)
    first = machine.launch(lab.alpha, cgroup="/shop.slice/web.service")
    for thread in (first, first.thread().rename("second")):
        for offset in range(60):
            thread.run(f"main;own_work+{offset}", 5)
    beta = machine.launch(lab.compile("beta", "actor.c"), cpu=1, cgroup="/shop.slice")
    beta.load(lab.library("libwork.so", "in_library")).run("main;in_library", 300)
    beta.run("main;vfs_read;clear_user+16", 299).run("main;vfs_read", 1)
    machine.stop()
    lab.pid = first.pid
    return lab


def test_rows_follow_the_contract(lab):
    report = lab.json("report")
    rows = report["rows"]
    assert report["lost"] == 0 and report["samples"] == sum(row["samples"] for row in rows)
    assert all(list(row) == MEASURES + ["image"] for row in rows)
    assert [row["weight"] for row in rows] == sorted((r["weight"] for r in rows), reverse=True)
    assert sum(row["percent"] for row in rows) == pytest.approx(100)
    assert rows[0]["image"] == str(lab.alpha) and rows[0]["weight"] == rows[0]["samples"] * 500000
    assert rows[0]["cpu_seconds"] == pytest.approx(rows[0]["weight"] / 1e9)
    assert rows[0]["cores"] == pytest.approx(
        rows[0]["cpu_seconds"] / report["covered_seconds"], 1e-4
    )
    accounting = report["accounting"]
    assert accounting["sampled_seconds"] == accounting["kernel_seconds"] == 1.2


def test_any_keys_sum_to_the_same_total(lab):
    total = lab.json("report")["samples"]
    for keys in [[key] for key in KEYS] + [KEYS, KEYS[::-1], *zip(KEYS, KEYS[5:] + KEYS[:5])]:
        rows = lab.rows(",".join(keys))
        shown = set(keys) | ({"file"} if "line" in keys else set())
        assert sum(row["samples"] for row in rows) == total
        shown |= {"aliases", "defined_in"} if "symbol" in shown else set()
        assert set(rows[0]) == set(MEASURES) | shown
        assert len({tuple(row[key] for key in shown - {"aliases"}) for row in rows}) == len(rows)


def test_the_values_of_keys(lab):
    row = lab.rows("build_id,app,cgroup,unit,pid,host,symbol")[0]
    assert row["build_id"] == "abcdef0123" and row["app"] == str(lab.alpha)
    assert row["cgroup"] == "/shop.slice/web.service" and row["unit"] == "web.service"
    assert row["pid"] == lab.pid and row["host"] == socket.gethostname()
    threads = lab.rows("comm,tid", "--app", "alpha", "--threshold", 10)
    assert {(r["comm"], r["tid"] == lab.pid) for r in threads} == {
        ("alpha", True),
        ("second", False),
    }
    assert [row["cpu"] for row in lab.rows("cpu", "--image", "libwork.so")] == [1]


def test_addresses_are_link_time_and_the_kernels_are_offsets(lab):
    listed = lab.call("nm", "-S", lab.alpha).stdout
    start, size = (int(n, 16) for n in re.search(r"(\w+) (\w+) T own_work", listed).groups())
    rows = lab.rows("address", "--symbol", "own_work")
    assert rows and all(start <= int(row["address"], 16) < start + size for row in rows)
    kernel = lab.rows("symbol,address,line", "--image", "[kernel]")[0]
    assert (kernel["symbol"], kernel["line"]) == ("clear_user", None)
    assert int(kernel["address"], 16) == KERNEL_SYMBOLS["clear_user"] + 16 - KERNEL_TEXT


@pytest.mark.parametrize(
    "selection,parts",
    [
        (["--image", "libw*"], [{"image": "libwork.so"}]),
        (["--image", "./alpha"], [{"image": "alpha"}]),
        (
            ["--image", "alpha", "--image", "libwork.so"],
            [{"image": "alpha"}, {"image": "libwork.so"}],
        ),
        (["--image", "[kernel]"], [{"image": "[kernel]"}]),
        (["--app", "b?ta"], [{"app": "beta"}]),
        (["--app", "beta", "--symbol", "in_l*y"], [{"app": "beta", "symbol": "in_library"}]),
        (["--comm", "second"], [{"comm": "second"}]),
        (["--build-id", "ABCDEF"], [{"image": "alpha"}]),
        (["--cgroup", "web.*"], [{"cgroup": "web.service"}]),
        (["--cgroup", "/shop*"], [{}]),
        (["--unit", "web"], [{"cgroup": "web.service"}]),
        (["--event", "CPU-clock"], [{}]),
        (["--cpu", "0-4095"], [{}]),
    ],
    ids=str,
)
def test_selections(lab, selection, parts):
    """A selection has exactly the samples of its parts of the whole."""
    whole = lab.rows("app,image,symbol,comm,cgroup")
    expected = sum(share(whole, **part) for part in parts)
    assert expected > 15 and (parts == [{}] or expected < 85)
    report = lab.json("report", *selection)
    rows = report["rows"]
    assert report["samples"] == sum(row["samples"] for row in rows)
    assert sum(row["percent"] for row in rows) == pytest.approx(100)
    assert sum(row["percent_of_total"] for row in rows) == pytest.approx(expected, abs=0.005)


def test_selection_by_numbers(lab):
    assert lab.counts("app", "--pid", f"1,{lab.pid}") == {str(lab.alpha): 1200}
    assert lab.counts("comm", "--tid", lab.pid) == {"alpha": 600}


def test_no_match_says_what_is_there(lab):
    done = lab.everprof("report", "--symbol", "nothing", "--format", "json")
    assert '"rows": []' in done.stdout and "alpha" in done.stderr and "libwork.so" in done.stderr


def test_all_formats_show_the_same_numbers(lab):
    keys = "image,app,symbol"
    rows = lab.rows(keys)
    table = csv.DictReader(
        lab.everprof("report", "--by", keys, "--format", "csv").stdout.splitlines()
    )
    text = lab.everprof("report", "--by", keys).stdout.split("\n\n")[1].splitlines()
    assert text[0].split() == ["samples", "%", "cores", "image", "app", "symbol"]
    for row, cells, line in itertools.zip_longest(rows, table, text[1:]):
        assert list(cells) == list(row)
        assert cells.pop("aliases") == ";".join(row.pop("aliases"))
        assert all((type(v)(cells[k]) if cells[k] else None) == v for k, v in row.items())
        assert int(line.split()[0].replace(",", "")) == row["samples"]
        assert float(line.split()[1]) == pytest.approx(row["percent"], abs=0.0051)
        shown = line[text[0].index("symbol"):].split(" (")[0]  # without remarks
        assert shown == (row["symbol"] or "(no symbols)")


def test_threshold_and_limit_leave_the_shares_alone(lab):
    rows = lab.rows("symbol")
    assert lab.rows("symbol", "--limit", 2) == rows[:2]
    assert lab.rows("symbol", "--threshold", "5%") == [r for r in rows if r["percent"] >= 5] != rows
    assert (
        f"({len(rows) - 2} more rows)" in lab.everprof("report", "--by", "symbol", "-n", 2).stdout
    )


def test_details_list_each_address_with_its_line(lab):
    row = lab.rows("symbol", "--details", "--image", "alpha")[0]
    addresses = [int(detail["address"], 16) for detail in row["details"]]
    assert addresses == sorted(set(addresses))
    assert sum(detail["samples"] for detail in row["details"]) == row["samples"]
    text = lab.everprof("report", "--details", "--image", "alpha").stdout
    assert re.search(r"alpha +own_work\n(.* 0x[0-9a-f]+  (actor\.c|burn\.h):\d+\n)+", text)


def test_the_header_says_what_was_measured(lab):
    first, second, *_ = lab.everprof("report").stdout.splitlines()
    assert str(lab.db) in first and "cpu-clock at 2,000 Hz" in first and "UTC" in first
    assert re.match(r"[\d,]+ samples, 0 lost", second)


def test_few_samples_bring_a_warning(lab):
    assert "too few" not in lab.everprof("report").stderr
    rare = lab.rows("symbol")[-1]["symbol"]
    assert "too few to trust" in lab.everprof("report", "--symbol", rare).stderr


def test_colour_and_pager_only_on_a_terminal(lab):
    def on_terminal(*arguments, **env):
        command = " ".join([str(lab.program), "report", *arguments])
        return lab.call("script", "-qec", command, "/dev/null", env={"TERM": "xterm", **env}).stdout

    long = ["--by", "address,tid,cpu"]
    assert "\x1b[" not in lab.everprof("report").stdout
    assert "\x1b[" in lab.everprof("report", "--color", "always").stdout
    assert "\x1b[" in on_terminal("-n3")
    assert "\x1b[" not in on_terminal("-n3", NO_COLOR="1")
    assert "PAGED" in on_terminal(*long, PAGER="sed s/samples/PAGED/")
    assert "PAGED" not in on_terminal(*long, "--no-pager", PAGER="sed s/samples/PAGED/")
    assert "samples" in on_terminal(*long, PAGER="no-such-pager")


def test_a_failed_write_is_an_error(lab):
    done = lab.call("sh", "-c", f"{lab.program} report > /dev/full", status=1)
    assert "No space left" in done.stderr


def test_the_parts_have_the_time_that_they_were_given(lab):
    rows = lab.rows("app,comm")
    parts = ({"app": "alpha"}, {"app": "beta"}, {"comm": "second"})
    assert [count(rows, **part) for part in parts] == [1200, 1200, 600]
    assert [share(rows, **part) for part in parts] == [50, 50, 25]
