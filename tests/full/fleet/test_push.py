"""everprof push: every sample counts once, whatever fails; and who may connect."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from clickhouse import PASSWORD, USER
from support.fleets import Fleet, GoBetween, add_run, counts
from support.histories import History, build
from support import NOBODY, become_nobody, wait_until

KEYS = "image,address,line"


@pytest.fixture
def single(lab, cluster):
    return Fleet(lab, cluster, nodes=1)


def own(lab):
    return counts(lab.json("report", "--run", "all", "--by", KEYS))


def follow(lab, fleet, url=None, **how):
    log = open(lab.dir / "push.log", "a")
    lab.exits.callback(log.close)
    words = [*fleet.pushing(url), "--follow", "--every", "50ms"]
    how.setdefault("preexec_fn", None)
    return lab.spawn(lab.program, *words, stderr=log, **how)


def test_since_applies_to_the_first_push_alone(lab, single):
    add_run(lab)
    add_run(lab, 2, seed=2)
    assert "pushed 2 slices" in single.push("--since", "@1700001500")
    add_run(lab, 4, seed=3)
    assert "pushed 4 slices" in single.push("--since", "-1h")


def test_one_node_and_only_what_is_new(lab, single):
    add_run(lab)
    assert "pushed 3 slices with 900 samples" in single.push()
    assert "up to date" in single.push()
    add_run(lab, 2, seed=2)
    assert "pushed 2 slices" in single.push()
    assert single.counts(KEYS) == own(lab)
    assert single.json("report", "--run", 2)["samples"] == 600
    assert "made for one node" in single.push("--cluster", "profiles", status=2)


@pytest.mark.parametrize("table", ["contexts", "code", "stacks", "samples", "slices"])
@pytest.mark.parametrize("fault", ["refuse", "mute", "repeat", "hold"])
def test_a_spoilt_request(lab, fleet, table, fault):
    add_run(lab)
    fleet.push()
    for node in (0, 1):  # which would hide a repeated insert
        fleet.sql("SYSTEM STOP MERGES", node)
        lab.exits.callback(fleet.sql, "SYSTEM START MERGES", node)
    before = own(lab)
    add_run(lab, seed=2)
    between = GoBetween(fleet)
    between.spoil(table, fault)
    fleet.push(url=between.url, status=int(fault != "repeat"))
    is_committed = fault == "repeat" or (table, fault) == ("slices", "mute")
    assert fleet.counts(KEYS) == (own(lab) if is_committed else before)
    add_run(lab, seed=3)
    fleet.push()
    if fault == "hold":
        between.release()
    assert fleet.counts(KEYS) == own(lab)
    assert (
        fleet.json("report", "--symbol", "f1")["events"]
        == lab.json("report", "--symbol", "f1", "--run", "all")["events"]
    )


@pytest.mark.parametrize("is_late", [False, True])
def test_slices_that_were_rolled_up_meanwhile(lab, single, is_late):
    history = History(lab)
    history.start(build(lab))
    # The busiest quarter of an hour keeps its slices.
    history.live(1200, samples=4).live(900, samples=8).store(int(time.time()) // 3600 * 3600 - 7200)
    between = GoBetween(single)
    between.spoil("slices", "hold" if is_late else None)
    single.push(url=between.url, status=int(is_late))
    # As if it had come only so far.
    single.sql("ALTER TABLE DB.slices DELETE WHERE last_slice > 250")
    wait_until(lambda: int(single.sql("SELECT count() FROM DB.slices")) <= 250, "the deletion")
    lab.start("--keep-detail", "1s")
    wait_until(lambda: {r["pid"] for r in lab.rows("pid", "--run", 1)} == {None}, "the roll-up")
    lab.everprof("stop")
    single.push()
    if is_late:
        between.release()
    committed = int(single.sql("SELECT sum(samples) FROM DB.slices"))
    assert committed > 12000 == single.json("report")["samples"]
    assert single.sql("SELECT max(last_slice - first_slice) > 100 FROM DB.slices") == "1"
    assert single.counts(KEYS) == own(lab)


def test_a_restored_database_goes_on(lab, single):
    add_run(lab)
    shutil.copytree(lab.db, lab.dir / "backup")
    add_run(lab, seed=2)
    single.push()
    shutil.rmtree(lab.db)
    os.rename(lab.dir / "backup", lab.db)
    add_run(lab, seed=3)
    single.push()
    assert single.json("report")["samples"] == 2700


def test_damage_is_not_passed_over(lab, single):
    add_run(lab)
    file = max(
        lab.db.glob("epochs/*/*"), key=lambda path: (path.name != "index", path.stat().st_size)
    )
    whole = file.read_bytes()
    file.write_bytes(whole[:40] + bytes(len(whole) - 40))
    assert "everprof check" in single.push(status=1)
    file.write_bytes(whole)
    single.push()
    assert single.counts(KEYS) == own(lab)


def test_following_through_kills_rivals_and_an_outage(lab, fleet):
    """Without root, as a member of the database's group."""
    lab.db.mkdir()
    os.chown(lab.db, os.geteuid(), NOBODY if os.geteuid() == 0 else -1)
    lab.db.chmod(0o2750)
    lab.start("--slice", "100ms")
    burner = lab.spawn(lab.compile("actor", "actor.c"), "burn", 1000)
    chance = random.Random(1)
    steady = follow(lab, fleet, preexec_fn=become_nobody)
    for _ in range(12):
        rival = follow(lab, fleet, preexec_fn=become_nobody)
        with pytest.raises(subprocess.TimeoutExpired):
            rival.wait(chance.uniform(0.05, 0.4))
        rival.kill()
    log = lab.dir / "push.log"
    with fleet.cluster.nodes[1].stopped():
        wait_until(lambda: "a shard is down" in log.read_text(), "the complaint")
    burner.kill()
    lab.everprof("stop")
    total = lab.json("report")["samples"]
    wait_until(lambda: fleet.json("report")["samples"] >= total, "the pusher")
    assert fleet.counts("image,address") == counts(lab.json("report", "--by", "image,address"))
    wait_until(lambda: "caught up" in log.read_text(), "the news")
    assert PASSWORD not in log.read_text()
    assert PASSWORD not in open(f"/proc/{steady.pid}/cmdline").read()
    steady.terminate()
    assert steady.wait() in (0, -signal.SIGTERM)


def test_a_fleet_that_was_wiped_is_filled_again(lab, single):
    add_run(lab)
    single.push()
    follow(lab, single)
    single.sql("DROP DATABASE DB")

    def is_back():
        words = [lab.program, "report", "--db", single.url]
        return b"900 samples" in subprocess.run(words, env=lab.env, capture_output=True).stdout

    wait_until(is_back, "the pusher")


@pytest.mark.parametrize("tables", [("samples", "slices"), ("samples",), ("samples", "code")])
def test_a_follower_sends_again_what_the_fleet_has_lost(lab, single, tables):
    add_run(lab)
    single.push()
    follower = follow(lab, single)
    add_run(lab, seed=2)

    def is_whole():
        done = single.everprof("report", "--format", "json", status=None)
        return '"samples": 1800' in done.stdout and '"partial": false' in done.stdout

    wait_until(is_whole, "the follower to be up to date")
    follower.send_signal(signal.SIGSTOP)
    for table in tables:
        single.sql(f"TRUNCATE TABLE DB.{table}")
    follower.send_signal(signal.SIGCONT)
    wait_until(is_whole, "the pusher")
    assert single.counts(KEYS) == own(lab)


def test_tls_is_verified(lab, single):
    add_run(lab)
    node = single.cluster.nodes[0]
    url = f"clickhouses://127.0.0.1:{node.https}/{single.name}"
    trust = {"SSL_CERT_FILE": str(node.certificate)}
    assert "SSL_CERT_FILE" in single.push(url=url, status=1)
    misnamed = url.replace("127.0.0.1", "localhost")
    assert "certificate" in single.push(url=misnamed, env=trust, status=1)
    single.push(url=url, env=trust)
    assert lab.json("report", "--db", url, env=trust)["samples"] == 900


@pytest.mark.parametrize(
    "text",
    [
        f"user={USER}\npassword={PASSWORD}\n",
        f"\ufeff# ours\r\n User = {USER} # a note\r\nPassword: '{PASSWORD}'",
        f'export CLICKHOUSE_USER={USER}\nCLICKHOUSE_PASSWORD="{PASSWORD}"\n\n',
    ],
    ids=["plain", "windows", "shell"],
)
def test_credentials_from_a_file(lab, single, text):
    add_run(lab)
    (lab.dir / "login").write_text(text)
    lab.env["CLICKHOUSE_PASSWORD"] = "wrong secret"
    said = single.push(status=1)
    assert "CLICKHOUSE_PASSWORD" in said and "wrong secret" not in said
    single.push("--credentials", "login")
    env = {"EVERPROF_CREDENTIALS": "login"}
    assert lab.json("report", "--db", single.url, env=env)["samples"] == 900


def test_a_reader_needs_no_right_to_write(lab, single):
    add_run(lab)
    single.push()
    lab.env["CLICKHOUSE_USER"] = "reader"
    assert single.json("report", "--by", "time", "--symbol", "f*")["samples"] == 900
    assert "may write" in single.push("--host", "other", status=1)


def test_mistakes(lab, single):
    add_run(lab)
    node = single.cluster.nodes[0]
    address = f"127.0.0.1:{node.http}"
    (lab.dir / "login").write_text("hunter2\n")
    for words, status, said in [
        (["push"], 2, "--to clickhouse://"),
        (["push", "--to", f"clickhouse://me:hunter2@{address}/db"], 2, "CLICKHOUSE_PASSWORD"),
        (["report", "--db", f"clickhouse://{address}/db?password=hunter2"], 2, "CLICKHOUSE_PASS"),
        (["push", "--to", f"http://{address}/db"], 2, "clickhouse://HOST"),
        (["push", "--to", f"clickhouse://{address}"], 2, "database's name"),
        (["push", "--to", f"clickhouse://{address}/a`b"], 2, "database's name"),
        (["push", "--to", "clickhouse://127.0.0.1:99999/db"], 2, "port"),
        (["push", "--to", f"clickhouse://127.0.0.1:{node.tcp}/db"], 1, "port"),
        (["push", "--to", single.url, "--credentials", "login"], 2, "login:1"),
        (["push", "--to", single.url, "--cluster", "other"], 2, "no cluster 'other'"),
        (["push", "--to", single.cluster.url("unmade")], 2, "--cluster"),
        (["push", "--to", single.cluster.url("half", 1), "--cluster", "profiles"], 1, "every node"),
        (["push", "--to", single.url, "--expire", "30"], 2, "30d"),
        (["report", "--db", single.cluster.url("unmade", 1)], 1, "everprof push"),
    ]:
        done = lab.everprof(*words, status=status)
        assert said in done.stderr and "hunter2" not in done.stderr, words
    for words in (["status"], ["history"], ["check"], ["start"], ["record", "true"], ["top"]):
        done = lab.everprof(words[0], "--db", single.url, *words[1:], status=2)
        assert "not a fleet" in done.stderr, words
    assert not (lab.dir / "clickhouse:").exists()


@pytest.mark.parametrize("addresses", [1, 2])
def test_a_pusher_that_starts_in_an_outage_names_it(lab, fleet, addresses):
    """So does one whose last request failed in another way, since both look for the tables
    first."""
    add_run(lab)
    fleet.push()
    with fleet.cluster.nodes[1].stopped():
        said = fleet.push(url=fleet.cluster.url(fleet.name, addresses), status=1)
    assert "a shard is down" in said


@pytest.mark.parametrize(
    "table,lost,slices",
    [
        ("slices", "first_slice % 4096 = 2", 2),
        ("samples", "period > 1700001500", 3),
        ("contexts", "1", 6),
        ("code", "symbol = 'f3'", 6),
        ("stacks", "1", 6),
    ],
)
def test_a_push_sends_again_what_a_crash_has_cost(lab, single, table, lost, slices):
    for seed in (1, 2):
        add_run(lab, seed=seed)
    single.push()
    single.sql(f"ALTER TABLE DB.{table} DELETE WHERE {lost}")
    left = f"SELECT count() FROM DB.{table} WHERE {lost}"
    wait_until(lambda: single.sql(left) == "0", "the deletion")
    assert f"pushed {slices} slices" in single.push()
    assert "up to date" in single.push()
    assert single.counts(KEYS) == own(lab)
    folded = ["--format", "folded", "--run", "all"]
    assert single.everprof("export", *folded).stdout == lab.everprof("export", *folded).stdout
