"""Questions about a fleet, on two real shards, against the hosts' own answers."""

import gzip
import os
import re
import shutil
import time

import pytest

from browsing import Browser
from clickhouse import Cluster
from support.fleets import Fleet, GoBetween, counts
from support.histories import History, build, gaining
from support.perfdata import Recording, map_program
from support import WORKLOAD, wait_until

START = 1_700_000_000


@pytest.fixture(scope="module")
def recorded(module_lab, cluster):
    """Real programs with stacks, lines and inlined calls, under several names."""
    lab = module_lab
    lab.start("--slice", "300ms", "--separate", "thread,cpu", "-e", "cpu-clock,page-faults")
    lab.run(WORKLOAD, 1)
    lab.everprof("mark", "deploy")
    lab.run(lab.compile("actor", "actor.c"), "burn", 0.3, "kernel", 0.2)
    lab.run(lab.compile("service", "service.c", "-DPERCENT=20"), 1)
    lab.everprof("stop")
    fleet = Fleet(lab, cluster)
    fleet.hosts = fleet.push_to_both_shards()
    return fleet


def times(factor, found):
    return {key: (samples * factor, weight * factor) for key, (samples, weight) in found.items()}


@pytest.mark.parametrize(
    "question",
    [
        "event",
        "image,image_id,build_id",
        "app,image,symbol",
        "comm,cgroup,unit,pid,tid,cpu",
        "image,address,line",
        "symbol,line --inline",
        "time,app --step 500ms",
        "symbol --image libc.so* --app python3*",
        "app --symbol *alloc* -e cpu-clock",
        "image --comm gzip --cpu 0-1",
        "symbol --since deploy",
        "symbol --until deploy",
        "symbol --image gzip --split-unnamed",
    ],
)
def test_the_fleet_is_the_sum_of_its_hosts(recorded, question):
    own = counts(recorded.lab.json("report", "--by", *question.split()))
    assert own and recorded.counts(*question.split()) == times(len(recorded.hosts), own)


def test_totals_and_cores_add_up(recorded):
    own, all_hosts = recorded.lab.json("report"), recorded.json("report")
    one = recorded.json("report", "--host", "WEB0")
    assert (one["host"], one["hosts"], all_hosts["host"]) == ("web0", 1, None)
    for field in own.keys() - {"database", "host", "rows"}:
        assert one[field] == own[field], field
    total = next(r for r in all_hosts["rows"] if r["event"] == "cpu-clock")
    part = next(r for r in own["rows"] if r["event"] == "cpu-clock")
    assert total["cores"] == pytest.approx(len(recorded.hosts) * part["cores"], rel=1e-3)
    by_host = recorded.json("report", "--by", "host", "-e", "cpu-clock")["rows"]
    assert sorted(row["host"] for row in by_host) == sorted(recorded.hosts)
    assert f" on {len(recorded.hosts)} hosts, " in recorded.everprof("report").stdout
    assert "from such a host" in recorded.everprof("report", "--host", "none").stderr
    assert "applications: " in recorded.everprof("report", "--app", "none").stderr
    pid = max(r["pid"] for r in recorded.lab.rows("pid"))
    assert recorded.counts("app", "--pid", pid, "--host", "web0") == counts(
        recorded.lab.json("report", "--by", "app", "--pid", pid)
    )


@pytest.mark.parametrize(
    "question",
    [
        "export --format folded -e cpu-clock",
        "export --format folded --inline -e cpu-clock --app service",
        "export --format llvm --image service -e cpu-clock",
        "annotate --symbol validate --source --assembly -e cpu-clock",
    ],
)
def test_stacks_and_listings_are_the_hosts_own(recorded, question):
    own = recorded.lab.everprof(*question.split()).stdout.splitlines()
    far = recorded.everprof(*question.split(), "--host", "web0").stdout.splitlines()
    skipped = question.startswith("annotate")  # the header names the database
    assert len(own) > 2 and sorted(far[skipped:]) == sorted(own[skipped:])


def test_pprof_has_the_hosts(recorded):
    recorded.everprof("export", "-e", "cpu-clock", "-o", "fleet.pb.gz")
    env = {"HOME": str(recorded.lab.dir)}
    tags = recorded.lab.call("go", "tool", "pprof", "-tags", "fleet.pb.gz", env=env).stdout
    assert all(host in tags for host in recorded.hosts)


def test_only_sums_travel(recorded):
    """Not the rows of each slice."""
    between = GoBetween(recorded)
    sizes = []
    forward = between.forward

    def measured(*request):
        reply = forward(*request)
        sizes.append(len(reply[1]))
        return reply

    between.forward = measured
    recorded.lab.everprof("report", "--db", between.url, "--by", "app", "--symbol", "validate")
    asked = [size for (query, _), size in zip(between.bodies, sizes) if "FROM samples" in query]
    assert len(asked) == 1 and asked[0] < 200


def live_hosts(lab, fleet, hosts, story):
    program = build(lab)
    for number in range(hosts):
        shutil.rmtree(lab.db, ignore_errors=True)
        history = History(lab, seed=number)
        history.start(program)
        story(history, number).store()
        fleet.push("--host", f"web{number}")


def test_the_host_that_differs_and_the_moment_that_changed(lab, fleet):
    def story(history, number):
        history.live(20, samples=600)
        return history.live(20, gaining("f7" if number == 3 else "f3", 9), samples=600)

    live_hosts(lab, fleet, 4, story)
    sides = ["--base", "--host 'web[012]'", "--new", "--host web3", "--since", f"@{START + 22}"]
    compared = fleet.json("diff", *sides)
    grown = max(compared["rows"], key=lambda row: row["share_change"]["value"])
    assert grown["symbol"] == "f7" and not compared["totals"][0]["significant"]
    assert " per host: " in fleet.everprof("diff", *sides).stdout
    (shift,) = fleet.json("changes")["changes"]
    assert abs(shift["time"] - START - 21) <= 2 and shift["functions"][0]["symbol"] == "f3"
    (shift,) = fleet.json("changes", "--host", "web3")["changes"]
    assert shift["functions"][0]["symbol"] == "f7"


def test_a_page_has_lines_without_the_binary(lab, fleet):
    live_hosts(lab, fleet, 2, lambda history, _: history.live(5))
    os.remove(lab.dir / "server-1/server")
    (lab.dir / "server-1").chmod(0o755)
    fleet.everprof("view", "-o", "fleet.html")
    browser = Browser()
    lab.exits.callback(browser.driver.quit)
    browser.open((lab.dir / "fleet.html").as_uri())
    assert "2 hosts" in browser.text("#header") and "10,000 samples" in browser.text("#header")
    browser.find("#table tbody tr").click()
    assert "int f0(int x)" in browser.text("body") and not browser.complaints()


def test_a_mark_is_each_hosts_own(lab, fleet):
    actor = lab.compile("actor", "actor.c")
    for name in ("early", "late", "never"):
        shutil.rmtree(lab.db, ignore_errors=True)
        process = lab.machine.start().launch(actor).run(ms=100)
        lab.everprof("mark", "deploy" if name != "never" else "other")
        process.run(ms=30)
        lab.machine.stop()
        fleet.push("--host", name)
    assert fleet.json("report", "--since", "deploy")["samples"] == 60
    assert "1 host without that mark" in fleet.everprof("report", "--since", "deploy").stderr
    assert "no host has" in fleet.everprof("report", "--since", "depoly", status=2).stderr


def test_odd_names_stay_data(lab, fleet):
    odd = "a'b\"c\\d`e;DROP TABLE samples--%s\t\n é"
    made = Recording()
    program = build(lab)
    symbols = map_program(lab, made, program)
    made.comm(7, "x'\\\"")
    made.mmap(7, 0x7000000, 0x1000, 0, "/" + odd)
    for number in range(50):
        made.sample(10**9 + number, symbols["f1"] if number % 2 else 0x7000010)
    (lab.dir / "made.data").write_bytes(made.as_file().replace("é".encode(), b"\xff\xfe"))
    lab.everprof("import", "made.data")
    host = odd.encode() + b"\xff"
    fleet.push("--host", host)
    assert fleet.counts("image,comm") == counts(lab.json("report", "--by", "image,comm"))
    assert fleet.json("report", "--host", host)["host"] == odd + "\\xff"
    assert fleet.json("report", "--image", "a'b\"c*", "--comm", "x'\\\"")["samples"] == 25
    assert fleet.json("report", "--symbol", "') OR 1=1 --")["samples"] == 0


def test_a_shard_that_is_down_or_has_lost_rows_is_never_silent(lab, fleet):
    history = History(lab)
    history.start(build(lab))
    history.live(3).store()
    whole = 3000 * len(fleet.push_to_both_shards())
    for node in fleet.cluster.nodes:
        with node.stopped():
            for command in ("report", "changes", "view", "export"):
                done = fleet.everprof(command, status=1)
                assert "a shard is down" in done.stderr and not done.stdout
    assert fleet.json("report")["samples"] == whole
    fleet.sql("ALTER TABLE DB.samples_shard DROP PARTITION '2023-11-14'", 1)
    for selection in ([], ["--symbol", "f1"]):
        assert fleet.json("report", *selection)["partial"]
        assert "PARTIAL" in fleet.everprof("report", *selection).stdout
    assert "partial" in fleet.everprof("export").stderr


def test_more_host_time_than_can_be_summed_is_refused(lab, fleet):
    history = History(lab)
    history.start(build(lab))
    history.live(4).store()
    fleet.push()
    for shard in (0, 1):
        fleet.sql(f"ALTER TABLE DB.slices_shard UPDATE covered_ns = {2**62} WHERE 1", shard)
    least = "SELECT min(covered_ns) FROM DB.slices"
    wait_until(lambda: fleet.sql(least) == str(2**62), "the update")
    said = fleet.everprof("report", status=1).stderr
    assert "more than 250 years" in said and "--since" in said


def test_old_days_expire_and_stay_gone(lab, fleet):
    program = build(lab)
    for age, seconds in ((40, 1), (20, 2), (0, 4)):
        history = History(lab, seed=age)
        history.start(program)
        history.live(seconds).store(int(time.time()) - age * 86400 - 60)
    hosts = len(fleet.push_to_both_shards())
    assert fleet.json("report")["samples"] == 7000 * hosts
    one_node = fleet.cluster.url(fleet.name, 1)
    assert "other shards" in fleet.push("--expire", "30d", url=one_node, status=1)
    assert fleet.json("report")["samples"] == 6000 * hosts
    assert "nothing from before" in fleet.push("--expire", "10d")
    fleet.push("--host", "newcomer")
    assert fleet.json("report")["samples"] == 4000 * (hosts + 1)
    for table in ("samples", "slices", "code", "stacks", "contexts"):
        assert fleet.sql(f"SELECT count() FROM DB.{table} WHERE day < today() - 12") == "0"


def test_days_expire_that_clickhouse_refuses_to_drop(lab):
    program = build(lab)
    for age in (20, 0):
        history = History(lab, seed=age)
        history.start(program)
        history.live(2).store(int(time.time()) - age * 86400 - 60)
    with Cluster(lab.dir, "<max_partition_size_to_drop>1</max_partition_size_to_drop>") as strict:
        fleet = Fleet(lab, strict)
        hosts = len(fleet.push_to_both_shards())
        assert "nothing from before" in fleet.push("--expire", "10d")
        assert fleet.json("report")["samples"] == 2000 * hosts
        for table in ("samples", "slices", "code", "stacks", "contexts"):
            assert fleet.sql(f"SELECT count() FROM DB.{table} WHERE day < today() - 12") == "0"


def test_batches_are_compressed(lab, fleet):
    history = History(lab)
    history.start(build(lab))
    history.live(30).store()
    fleet.push("--since", "@2000000000")
    between = GoBetween(fleet)
    fleet.push(url=between.url)
    (body,) = [body for query, body in between.bodies if re.match("INSERT INTO samples", query)]
    assert len(gzip.decompress(body)) > 4 * len(body)
