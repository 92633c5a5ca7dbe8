"""The fleet's SQL on a current ClickHouse. Most tests are those of the other files, run again."""

import random
import time

import pytest

from support.current import VERSION, Current
from support.fleets import Fleet, add_run, counts
from support.histories import History, build

# flake8: noqa: F401
from full.fleet.test_fleet import (
    recorded,
    test_a_mark_is_each_hosts_own,
    test_odd_names_stay_data,
    test_stacks_and_listings_are_the_hosts_own,
    test_the_fleet_is_the_sum_of_its_hosts,
)
from full.fleet.test_languages import test_every_choice_of_frames_gives_the_hosts_answer
from full.fleet.test_push import single, test_one_node_and_only_what_is_new
from full.fleet.test_summaries import (
    any_question,
    stages,
    summarized,
    test_summaries_expire,
)

STRICT = "<max_partition_size_to_drop>1</max_partition_size_to_drop>"


@pytest.fixture(scope="module")
def cluster(module_lab):
    with Current(module_lab.dir) as started:
        assert started.nodes[0].sql("SELECT version()").startswith(VERSION)
        yield started


def test_summaries_give_the_answers_of_a_full_scan(summarized):
    chance = random.Random(1)
    for question in ("symbol", "time,app --step 1h", "time --step 1m"):
        assert "sums" in summarized.ask("report", "--by", *question.split())[1]
    for _ in range(6):
        summarized.ask(*any_question(chance))


def test_it_takes_the_tables_of_replicas(lab):
    """chDB cannot exchange rows with a replica, so it keeps such tables read-only."""
    add_run(lab)
    with Current(lab.dir, replicas=2) as replicated:
        fleet, node = Fleet(lab, replicated), replicated.nodes[0]
        assert "Keeper" in fleet.push(status=1)
        assert fleet.sql("SELECT count() > 8 FROM system.replicas WHERE database = 'DB'") == "1"
        with node.stopped():
            config = node.dir / "config.xml"
            config.write_text(config.read_text().replace(">true<", ">false<"))
        assert "internal_replication" in Fleet(lab, replicated).push(status=2)


def test_a_statement_lifts_the_limit_on_dropping(lab):
    program = build(lab)
    for age in (30, 0):
        history = History(lab, seed=age)
        history.start(program)
        history.live(2).store(int(time.time()) - age * 86400 - 60)
    with Current(lab.dir, STRICT) as strict:
        fleet = Fleet(lab, strict)
        fleet.push()
        fleet.push("--summarize")
        assert fleet.counts("symbol,line") == counts(
            lab.json("report", "--by", "symbol,line", "--run", "all")
        )
        day = fleet.sql("SELECT min(day) FROM DB.samples")
        with pytest.raises(RuntimeError, match="Code: 359"):
            fleet.sql(f"ALTER TABLE DB.samples_shard DROP PARTITION '{day}'")
        assert "deleted 1 day" in fleet.push("--expire", "10d")
        assert fleet.json("report")["samples"] == 2000
        for table in ("samples", "slices", "code", "stacks", "contexts", "sums"):
            assert fleet.sql(f"SELECT count() FROM DB.{table} WHERE day = '{day}'") == "0"
        assert fleet.sql("SELECT count() FROM system.mutations") == "0"
