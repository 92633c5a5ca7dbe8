"""The incidents of everprof changes, on seeded nights. The unit tests have the rates."""

import re
import shlex

import pytest

from support.monitoring import metrics
from support.nights import MB, SECOND, USUAL, Night, times
from support.terminal import Terminal

LOCKED = "lock serve;reserve;pthread_mutex_lock;schedule"


def facts(incident):
    return incident["kind"], incident["unit"].removesuffix(".service"), incident.get("symbol")


def span(incident):
    return incident["since"], incident["until"]


def output_of(lab, command):
    return lab.everprof(*shlex.split(command)[1:]).stdout


def test_a_spike_names_the_users_function_and_a_rise_in_load_keeps_its_shares(lab):
    night = Night(lab)
    night.live(20)
    spike = night.live(1, shop={"serve;backup;__memset_avx2": 1})
    night.live(20)
    load = night.live(12, postgres=times(3))
    night.live(10)
    first, second = night.incidents()
    assert (facts(first), span(first)) == (("load", "postgres", "parse"), load)
    assert (facts(second), span(second)) == (("spike", "shop", "backup"), spike)
    assert "kept their shares" in first["text"] and second["callee"] == "__memset_avx2"
    assert (first["before"], first["during"]) == pytest.approx((0.35, 1.05), rel=0.1)
    assert re.search(r"\+\d.* backup\n", output_of(lab, second["commands"][0]))
    text = lab.everprof("changes", "-n", 1).stdout
    assert "Incident 1 (load)" in text and "1 lesser incident is not shown" in text
    assert [facts(each) for each in night.incidents("--unit", "shop")] == [facts(second)]


def test_a_job_that_recurs_is_one_entry_also_in_a_range_with_one_run(lab):
    night = Night(lab).deploy("cron")
    for _ in range(3):
        night.live(28)
        last = night.live(2, cron={"backup": 1})
    night.live(5)
    odd = night.live(1, cron={"audit": 0.5})
    night.live(5)
    stranger, job = night.incidents()
    assert (facts(stranger), span(stranger)) == (("spike", "cron", "audit"), odd)
    assert (job["times"], job["every"], job["symbol"]) == (3, 300, "backup")
    (job,) = night.incidents("--since", f"@{last[0] - 60}", "--until", f"@{last[1] + 30}")
    assert span(job) == last and "recurs every 5 min" in job["text"]


@pytest.mark.slow
def test_a_service_that_always_bursts_is_reported_only_for_a_far_larger_burst(lab):
    night = Night(lab)
    for _ in range(12):
        night.live(night.chance.randrange(5, 40))
        night.live(1, shop={"serve;audit": night.chance.uniform(0.5, 1)})
    night.live(10)
    large = night.live(6, shop={"serve;backup": 2})
    night.live(10)
    assert [span(each) for each in night.incidents()] == [large]


def test_the_cause_comes_first_and_no_bystander_is_named(lab):
    """A deploy slows the shop just as a build ends. Postgres gains share, and waits for a CPU."""
    night = Night(lab).deploy("cc1", place="/user.slice/session-3.scope")
    night.live(25, cc1={"parse": 1.2})
    night.deploy("shop")
    slower = {"serve;render;checksum": 0.6}
    start, _ = night.live(25, shop=slower, postgres={"cpu serve;parse;schedule": 1.5})
    for options in ([], ["--since", f"@{start - 15}"]):
        cause, victim = night.incidents(*options)
        assert facts(cause) == ("load", "shop", "checksum") and cause["caller"] == "render"
        assert [each["kind"] for each in cause["happenings"]] == ["replaced"]
        assert victim["wait"] == "cpu" and "taken by shop in shop.service" in victim["text"]
        result = lab.json("changes", *options)
        (shift,) = result["changes"]
        assert shift["service"]["unit"] == "shop.service"
        assert [each["subject"] for each in shift["happenings"]] == ["/srv/shop"]
        assert [each["app"] for each in shift["apps"]] == ["/srv/shop", "/srv/cc1"]
        assert shift["functions"][0]["symbol"] == "checksum"
    assert result["since"] == start - 20


def test_waiting_for_a_lock_or_the_disk_is_an_incident_and_idling_is_not(lab):
    night = Night(lab)
    night.live(15)
    locked = night.live(6, shop={LOCKED: 3}, postgres={"idle serve;schedule": 50})
    night.live(10)
    night.live(4, postgres={"disk serve;audit;fsync;schedule": 1})
    lock, disk = night.incidents()
    assert (facts(lock), span(lock)) == (("waiting", "shop", "reserve"), locked)
    assert facts(disk) == ("waiting", "postgres", "audit")
    assert (disk["wait"], disk["ongoing"]) == ("disk", True)
    assert "reserve" in output_of(lab, lock["commands"][0])
    assert "Stack: main > serve > reserve > pthread_mutex_lock\n" in lab.everprof("changes").stdout


def test_a_leak_has_its_start_its_deploy_and_its_kill(lab):
    night = Night(lab)
    night.services["shop"] = USUAL | {"memory-used": 100 * MB}
    night.live(15)
    night.deploy("shop").live(15)
    leak = {"memory-used": lambda n: (100 + 10 * n) * MB, "remember;do_anonymous_page": 0.002}
    start, _ = night.live(30, shop=leak)
    killed = night.live(1, shop={"oom-kills": 1, "memory-used": 0})
    night.live(8)
    kill, growth = night.incidents()
    assert (facts(kill)[:2], span(kill)) == (("oom", "shop"), killed)
    assert facts(growth) == ("memory", "shop", "remember") and abs(growth["since"] - start) <= 10
    assert [each["kind"] for each in growth["happenings"]] == ["replaced"]
    assert re.search(r" 34\d.\d MB .*\n", output_of(lab, growth["commands"][0]))
    # What nobody asked for is in no other result, but it is in an archive.
    assert [event["event"] for event in lab.json("report")["events"]] == ["cpu-clock"]
    lab.everprof("archive", "-o", "night.epa")
    assert [each["kind"] for each in night.incidents("--db", "night.epa")] == ["oom", "memory"]


def test_a_rollout_is_no_incident_and_a_throttled_pod_is_named(lab):
    night = Night(lab)
    pods = ["web-5d8f7c9b4-xk2lp", "web-7c6b5d4f9-q8r2t", "web-7c6b5d4f9-zw4bn"]
    for number, pod in enumerate(pods):
        night.deploy(pod, "web", f"/kubepods/{str(number) * 64} store {pod} app")
    night.live(15, **{pods[0]: times(2)})
    night.services |= {pods[1]: USUAL, pods[2]: USUAL}
    night.live(15)
    held = night.live(5, **{pods[1]: {"throttled": 4 * SECOND}})
    night.live(5)
    (incident,) = night.incidents()
    assert (incident["kind"], span(incident)) == ("throttled", held)
    assert (incident["namespace"], incident["pod"]) == ("store", pods[1])
    assert f"web in pod store/{pods[1]}" in incident["text"]
    assert "parse" in output_of(lab, incident["commands"][0])


def test_top_and_prometheus_show_an_incident(lab):
    night = Night(lab)
    night.now = int(lab.call("date", "+%s").stdout) - 600
    night.live(20)
    night.live(2, shop={"serve;backup": 1})
    night.live(20)
    assert len(night.incidents()) == 1
    lines = lab.everprof("status", "--format", "prometheus", status=3).stdout
    assert 'incidents{kind="spike"} 1\n' in lines and 'incidents{kind="oom"} 0\n' in lines
    assert "everprof_incidents" in metrics(lab, status=3)
    top = Terminal(lab)
    top.shows("1 incident in the hour before")
    top.shows("Most of the rise was in backup", "i")
    top.quit()


@pytest.mark.slow
def test_a_gap_does_not_make_a_spike_long_and_idling_is_no_load(lab):
    night = Night(lab)
    night.live(20)
    night.live(1, shop={"serve;backup": 1})
    night.now += 8 * 3600
    night.live(1, shop={"serve;backup": 1})
    night.live(10)
    night.live(10, shop={"idle serve;schedule": 50})
    (spike,) = night.incidents()
    assert "cores for 20 s" in spike["text"]
    assert not night.incidents("-e", "off-cpu")


@pytest.mark.slow
def test_pressure_is_an_incident_and_only_its_name_selects_it(lab):
    night = Night(lab)
    night.live(20, shop={"io-pressure": SECOND / 5})
    start, _ = night.live(6, shop={"memory-pressure": 6 * SECOND})
    night.live(10)
    (incident,) = night.incidents()
    assert incident["measure"] == "memory_pressure" and "waited for memory" in incident["text"]
    night.incidents("-e", "io-pressure,memory-pressure", "--since", f"@{start}")
    assert [event["event"] for event in lab.json("report", "-e", "*")["events"]] == ["cpu-clock"]
    assert "give '-e cycles' to" in lab.everprof("report", "-e", "cycles").stderr
    assert "give '--waiting on' to" in lab.everprof("report", "--wait", "lock").stderr


@pytest.mark.slow
def test_prometheus_leaves_out_a_job_that_runs_every_two_hours(lab):
    night = Night(lab).deploy("cron")
    night.now = int(lab.call("date", "+%s").stdout) // 60 * 60 - 4 * 3600 - 1200
    for calm in (60, 714, 714):
        night.live(calm)
        night.live(6, cron={"backup": 1})
    night.live(30)
    assert [each["every"] for each in night.incidents()] == [7200]
    lines = lab.everprof("status", "--format", "prometheus", status=3).stdout
    assert 'incidents{kind="spike"} 0\n' in lines
