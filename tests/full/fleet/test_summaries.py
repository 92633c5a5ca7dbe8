"""everprof push --summarize: answers from summaries are those of a full scan, whatever happens."""

import json
import random
import shutil
import time
from collections import Counter

import pytest

from clickhouse import CLUSTER
from harness import baseline
from support.fleets import Fleet, GoBetween, add_run, counts
from support.histories import History, build
from support.simulator import START, Machine
from support import TOP, wait_until

HOUR, DAY = 3600, 86400
STAGES = 4
CHANGES = ["changes", "--limit", "0"]
SUMMARY_TABLES = ("sums", "totals", "summaries")


def summarize(fleet, *options, **how):
    return fleet.push("--summarize", *options, **how)


class Witness:
    """Asks each question twice: of the fleet, and of its tables with the summaries hidden."""

    def __init__(self, fleet):
        self.fleet, self.between = fleet, GoBetween(fleet)
        self.full_url = fleet.cluster.url(f"{fleet.name}_full", 1)
        fleet.sql("CREATE DATABASE DB_full")
        for table in ("contexts", "code", "stacks", "samples", "slices"):
            fleet.sql(f"CREATE TABLE DB_full.{table} AS DB.{table}")
        fleet.sql("CREATE VIEW DB_full.facts AS SELECT * FROM DB.facts WHERE name != 'summaries'")

    def answer(self, url, words, env):
        words = [*words, "--db", url, "--format", "json"]
        done = self.fleet.lab.everprof(*words, env=env, status=None)
        found = json.loads(done.stdout or "{}")
        for change in found.get("changes", []):  # those of equal rank come in any order
            for movers in change.values():
                if isinstance(movers, list):
                    movers.sort(key=json.dumps)
        if "rows" in found:
            found["rows"].sort(key=lambda row: json.dumps(row, sort_keys=True))
        text = json.dumps(found).replace(url, "DB")
        return done.returncode, json.loads(text)

    def ask(self, *words, env=None):
        """Gives the answer, and the tables in which its samples were counted."""
        self.between.bodies.clear()
        status, answer = self.answer(self.between.url, words, env)
        assert (status, answer) == self.answer(self.full_url, words, env), (words, env)
        assert status == 0 or "deploy" in words, words
        counting = " ".join(query for query, _ in self.between.bodies if " AS n," in query)
        return answer, {table for table in ("samples", "sums") if f"FROM {table} " in counting}


@pytest.fixture(scope="module")
def stages(module_lab):
    """For each host, copies of its database at several times of a night."""
    lab, copies = module_lab, {}
    programs = [build(lab, name) for name in ("server", "worker")]
    for host, options in {
        "web1": [],
        "web2": ["--slice", "7s"],
        "web3": ["--slice", "1m", "-e", "cpu-clock,page-faults"],
        "old": ["--slice", "30s", "--keep-detail", "5m"],
    }.items():
        chance = random.Random(host)
        shutil.rmtree(lab.db, ignore_errors=True)
        machine = Machine(lab)
        machine.idle(chance.uniform(0, 100))
        for stage in range(STAGES):
            machine.write("/proc/sys/kernel/random/boot_id", f"boot {stage // 2}\n")
            machine.start(*options)
            tasks = [machine.launch(p, cgroup=f"/{p.name}.service") for p in programs]
            for _ in range(25):
                chance.choice(tasks).run(f"main;f{chance.randrange(6)}", chance.randrange(1, 60))
                chance.choice(tasks).cause("page-faults", 3, "main;f7")
                machine.idle(chance.uniform(0, 300))
                if chance.random() < 0.02 and host != "web3":
                    lab.everprof("mark", "deploy")
            machine.stop()
            machine.idle(chance.choice([0, 400]))
            copies.setdefault(host, []).append(shutil.copytree(lab.db, lab.dir / f"{host}-{stage}"))
    return copies


def any_question(chance):
    def any_time():
        unit = chance.choice([1, 10, 600, HOUR, HOUR])
        return (START + chance.randrange(-HOUR, 5 * HOUR)) // unit * unit

    keys = chance.sample(["host", "app", "comm", "unit", "image", "symbol", "time"], 3)
    keys = keys[: chance.randint(1, 3)]
    words = ["report", "--by", ",".join(keys)]
    if "time" in keys:
        words += ["--step", chance.choice(["3s", "10s", "1m", "7m", "1h", "2h", "1d", "2d"])]
    if chance.random() < 0.15:
        words = chance.choice([CHANGES, ["diff", "--base", "--host web1", "--new", ""]])[:]
    since, until = sorted([any_time(), any_time()])
    words += chance.choice([[], [], ["--since", f"@{since}"], ["--since", "deploy"]])
    if "deploy" not in words and chance.random() < 0.4:
        words += ["--until", f"@{until + HOUR}"]
    for selection in ("--app server", "--symbol f[12]", "--image worker", "--unit worker.*"):
        words += selection.split() * (chance.random() < 0.15)
    if words[0] == "report" and chance.random() < 0.2:
        words += ["--host", chance.choice(["web*", "old", "web[12]"])]
    return words


def push_badly(fleet, between, chance, host, copy):
    fault = chance.choice([None, None, "refuse", "mute", "repeat", "hold"])
    between.spoil(chance.choice(["samples", "slices"]), fault)
    fleet.push("--db", copy, "--host", host, url=between.url, status=None)


def summarize_badly(fleet, between, chance):
    fault = chance.choice([None, None, None, "refuse", "mute", "repeat", "hold"])
    table, unspoilt = chance.choice(SUMMARY_TABLES), iter(range(chance.randrange(8)))
    between.fault = lambda query: (
        fault
        if query.startswith(f"INSERT INTO {table} ") and next(unspoilt, None) is None
        else None
    )
    summarize(fleet, url=between.url, status=None)


@pytest.mark.parametrize("seed", range(3))
def test_answers_equal_a_full_scan(lab, fleet, stages, seed):
    chance = random.Random(seed)
    for node in (0, 1):  # which would hide a repeated insert
        fleet.sql("SYSTEM STOP MERGES", node)
        lab.exits.callback(fleet.sql, "SYSTEM START MERGES", node)
    fleet.push("--db", stages["web1"][0], "--host", "web1")
    witness, between, used = Witness(fleet), GoBetween(fleet), Counter()

    def ask_some(count):
        for _ in range(count):
            zone = {"TZ": chance.choice(["UTC", "UTC", "XXX-5:30", "XXX+8"])}
            words = any_question(chance)
            used["+".join(sorted(witness.ask(*words, env=zone)[1]))] += 1

    for stage in range(STAGES):
        for host in chance.sample(sorted(stages), 3):
            push_badly(fleet, between, chance, host, stages[host][stage])
        ask_some(2)
        summarize_badly(fleet, between, chance)
        if between.held and chance.random() < 0.5:
            between.release()
        ask_some(6)
    for host, copies in stages.items():
        fleet.push("--db", copies[-1], "--host", host)
    if between.held:
        between.release()
    ask_some(4)
    summarize(fleet)
    assert "up to date" in summarize(fleet)
    ask_some(20)
    assert witness.ask(*CHANGES)[0]["changes"]
    assert used["sums"] and used["samples+sums"], used
    for host, copies in stages.items():
        own = counts(lab.json("report", "--db", copies[-1], "--by", "app,image,symbol"))
        assert fleet.counts("app,image,symbol", "--host", host) == own


@pytest.fixture
def summarized(lab, fleet, stages):
    for host in ("web1", "web2"):
        fleet.push("--db", stages[host][-1], "--host", host)
    assert "made " in summarize(fleet)
    return Witness(fleet)


def test_summaries_stand_for_samples_and_slices(summarized):
    def lists_slices():
        return any("SELECT source, attempt" in query for query, _ in summarized.between.bodies)

    for question in ("symbol", "host,unit", "time,app --step 1h", "app --symbol f1"):
        assert summarized.ask("report", "--by", *question.split())[1] == {"sums"}
        assert not lists_slices()
    assert "sums" in summarized.ask(*CHANGES)[1]
    for question in ("line", "pid", "symbol --callers"):
        assert summarized.ask("report", "--by", *question.split())[1] == {"samples"}


@pytest.mark.parametrize("table", SUMMARY_TABLES)
def test_a_summary_that_lost_rows_is_passed_over_and_made_again(summarized, table):
    fleet = summarized.fleet
    for node in (0, 1):
        fleet.sql(f"ALTER TABLE DB.{table}_shard DROP PARTITION '2023-11-14'", node)
    assert summarized.ask("report", "--by", "symbol")[1] == {"samples", "sums"}
    assert "made " in summarize(fleet)
    assert summarized.ask("report", "--by", "symbol")[1] == {"sums"}


def test_samples_that_were_lost_are_not_summarized(lab, fleet):
    add_run(lab)
    fleet.push()
    for node in (0, 1):
        fleet.sql("TRUNCATE TABLE DB.samples_shard", node)
    assert "do not match the hosts' totals" in summarize(fleet)
    assert fleet.json("report")["partial"]
    fleet.push()
    summarize(fleet)
    answer, tables = Witness(fleet).ask("report")
    assert (answer["samples"], answer["partial"], tables) == (900, False, {"sums"})


def commit_whole(fleet, since, until):
    """Sends that time of web1 again as one rolled-up slice, and gives its commit."""
    within = f"host = 'web1' AND since_ns >= {since * 10**9} AND since_ns < {until * 10**9}"
    attempts = ",".join(fleet.sql(f"SELECT attempt FROM DB.slices WHERE {within}").split())
    for node in (0, 1):
        fleet.sql(
            f"""INSERT INTO DB.samples_shard SELECT toDate('2023-11-15'), lot,
            (SELECT toUInt32(intDiv(max(until_ns), 600000000000) * 600) FROM DB.slices
            WHERE {within}), 7, event, app, context, 0, 0, 0, image, function, place, route, stack,
            sum(samples), sum(weight) FROM DB.samples_shard WHERE attempt IN ({attempts})
            GROUP BY lot, event, app, context, image, function, place, route, stack""",
            node,
        )
    return lambda: [
        fleet.sql(
            f"""INSERT INTO DB.slices_shard SELECT toDate('2023-11-15'), lot, origin, source, host,
            7, min(first_slice), max(last_slice), min(since_ns), max(until_ns), sum(covered_ns), '',
            any(run), any(boot_id), any(cgroup), any(command), any(flags), any(cpus), 1,
            sum(samples), sumForEach(counters), any(events), any(event_flags), any(frequencies),
            any(periods), sumForEach(tallies) FROM DB.slices_shard WHERE {within}
            GROUP BY lot, origin, source, host""",
            node,
        )
        for node in (0, 1)
    ]


@pytest.mark.parametrize("moment", ["before", "during the hours", "during the slices"])
def test_a_wide_slice_replaces_those_of_other_summaries(lab, summarized, moment):
    """It starts on one day, and contains slices of the next. It may arrive during a query."""
    fleet, between = summarized.fleet, summarized.between
    words = ["report", "--by", "symbol", "--since", f"@{START + 900}"]
    before = summarized.ask(*words)[0]
    commits = [commit_whole(fleet, START + 1000, START + 3 * HOUR)]
    sign = {
        "before": "FROM facts",
        "during the hours": f"intDiv(since_ns, {HOUR * 10**9})",
        "during the slices": "SELECT source, attempt",
    }[moment]

    def interfere(query):
        if sign in query and commits:
            commits.pop()()

    between.fault = interfere
    assert counts(lab.json(*words, "--db", between.url)) == counts(before) and not commits
    summarize(fleet)
    assert counts(summarized.ask(*words)[0]) == counts(before)


def test_one_command_does_not_see_later_pushes(lab, fleet, stages):
    fleet.push("--db", stages["web1"][1], "--host", "web1")
    fleet.push("--db", stages["web2"][-1], "--host", "web2")
    summarize(fleet)
    before, between, late = fleet.json("changes")["samples"], GoBetween(fleet), ["web1", "web3"]

    def interfere(query):
        while late and "SELECT count() FROM slices" in query:
            fleet.push("--db", stages[late[-1]][-1], "--host", late.pop())

    between.fault = interfere
    assert lab.json("changes", "--db", between.url)["samples"] == before and not late


def test_the_first_release_shares_the_fleet(lab, fleet):
    """It makes the tables and goes on pushing, while the upgrade is interrupted at each step."""
    (TOP / "build/plain").mkdir(parents=True, exist_ok=True)
    first = baseline(TOP / "build/plain") / "everprof"
    db = shutil.copytree(TOP / "tests/fixtures/format-1/db", lab.dir / "first")
    question = ["report", "--run", "all", "--by", "app,image,symbol"]
    own, hosts = counts(lab.json(*question, "--db", db)), []

    def add_host():
        hosts.append(f"web{len(hosts)}")
        lab.call(first, *fleet.pushing(), "--db", db, "--host", hosts[-1])

    def check():
        whole = {key: (n * len(hosts), weight * len(hosts)) for key, (n, weight) in own.items()}
        for node in fleet.cluster.nodes:
            url = f"clickhouse://127.0.0.1:{node.http}/{fleet.name}"
            assert counts(lab.json(*question, "--db", url)) == whole

    add_host()
    add_host()
    check()
    assert "--cluster" in lab.everprof("push", "--to", fleet.url, "--summarize", status=1).stderr
    between, done = GoBetween(fleet), set()
    both = between.url.replace("/" + fleet.name, "," + fleet.url.split(",")[1])

    def allow_one_new_step(query):
        step = query.split("(")[0]
        if query.startswith("SELECT") or step in done:
            return None
        done.add(step)
        return "mute"

    between.fault = allow_one_new_step
    while "made " not in (said := summarize(fleet, url=both, status=None)) and "up to" not in said:
        assert len(done) < 40, said
        check()
    add_host()
    check()
    assert Witness(fleet).ask(*question)[1] == {"samples", "sums"}
    theirs = lab.call(first, *question, "--db", fleet.url, "--format", "json").stdout
    assert json.loads(theirs)["samples"] == fleet.json(*question)["samples"]
    # Its push gives a wiped node no tables for summaries.
    for table in SUMMARY_TABLES:
        fleet.sql(f"DROP TABLE DB.{table}_shard", 1)
    check()


def test_following_summarizes_late_pushes(lab, cluster):
    single = Fleet(lab, cluster, nodes=1)
    add_run(lab)
    single.push()
    words = [*single.pushing(), "--summarize", "--follow", "--every", "50ms"]
    with open(lab.dir / "log", "w") as log:
        follower = lab.spawn(lab.program, *words, stderr=log, preexec_fn=None)
    for slices, seed in ((3, 2), (6, 3)):
        largest = "SELECT max(slice_count) FROM DB.summaries"
        wait_until(lambda: single.sql(largest) == str(slices), "the day's summary")
        add_run(lab, seed=seed)
        single.push()
    follower.terminate()
    follower.wait()
    assert single.counts("symbol") == counts(lab.json("report", "--run", "all", "--by", "symbol"))


def test_summaries_expire(lab, fleet):
    program = build(lab)
    for age in (20, 5):
        history = History(lab, seed=age)
        history.start(program)
        history.live(2).store(int(time.time()) // DAY * DAY - age * DAY + 60)
    fleet.push()
    summarize(fleet)
    fleet.push("--expire", "10d")
    assert fleet.json("report")["samples"] == 2000 and "up to date" in summarize(fleet)
    for table in SUMMARY_TABLES:
        assert fleet.sql(f"SELECT uniqExact(day) FROM DB.{table}") == "1"


def test_sums_beyond_64_bits(lab, fleet, stages):
    """A month of a large fleet has more nanoseconds than that, but not as many page faults."""
    factor = 10**9
    hosts = [f"web{number}" for number in range(8)]
    for host in hosts:
        fleet.push("--db", stages["web3"][-1], "--host", host)
    summarize(fleet)
    before = fleet.json("report", "--by", "symbol")
    # Each event has 11 tallies after the covered time. The second and third are weight and CPU.
    grown = f"arrayMap((x, i) -> i IN (3, 4) ? x * {factor} : x, figures, arrayEnumerate(figures))"
    timer = fleet.sql("SELECT any(id) FROM DB.contexts WHERE event = 'cpu-clock'")
    timer = fleet.sql(f"SELECT any(event) FROM DB.sums WHERE context = {timer}")
    for node in (0, 1):
        update = f"figures = {grown}, highs = arrayMap(x -> bitShiftRight(x, 32), {grown})"
        fleet.sql(f"ALTER TABLE DB.totals_shard UPDATE {update} WHERE 1", node)
        update = f"weight = weight * {factor} WHERE event = {timer}"
        fleet.sql(f"ALTER TABLE DB.sums_shard UPDATE {update}", node)
        pending = "SELECT count() FROM system.mutations WHERE database = 'DB' AND NOT is_done"
        wait_until(lambda: fleet.sql(pending, node) == "0", "the update")
    after = fleet.json("report", "--by", "symbol")
    assert after["events"][0]["weight"] == before["events"][0]["weight"] * factor > 2**64
    assert {row["event"] for row in after["rows"]} == {"cpu-clock", "page-faults"}
    for old, new in zip(before["rows"], after["rows"], strict=True):
        scale = factor if old["event"] == "cpu-clock" else 1
        assert (new["samples"], new["weight"]) == (old["samples"], old["weight"] * scale)
        assert new["percent"] == old["percent"]
        if old["cpu_seconds"]:
            assert new["cpu_seconds"] == pytest.approx(old["cpu_seconds"] * scale)
            assert new["cores"] == pytest.approx(old["cores"] * scale, rel=0.01)
    assert "63 bits" in fleet.everprof("changes", status=1).stderr


def test_mistakes(lab, fleet):
    for words, status, said in [
        ([fleet.url], 1, "everprof push"),
        ([fleet.url, "--expire", "30d"], 2, "one after the other"),
        ([fleet.url, "--host", "web1"], 2, "all hosts"),
        (["relay://127.0.0.1"], 2, "ClickHouse's address"),
    ]:
        assert said in lab.everprof("push", "--summarize", "--to", *words, status=status).stderr
    add_run(lab)
    fleet.push()
    assert "no cluster" in summarize(fleet, "--cluster", CLUSTER + "2", status=2)
