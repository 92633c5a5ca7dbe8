"""everprof changes, on seeded histories. The unit tests have the rates."""

import re
import shlex

import pytest

from support.histories import USUAL_WEIGHTS, History, build, gaining


def test_a_gain_and_its_end_are_found_and_ranked(lab):
    history = History(lab)
    history.start(build(lab))
    start = history.live(30).live(25, gaining("f3", 5)).live(30).store()
    shifts = lab.json("changes")["changes"]
    assert len(shifts) == 2
    for shift, second, sign in zip(shifts, (30, 55), (1, -1)):
        assert abs(shift["time"] - start - second) <= 2
        assert shift["functions"][0]["symbol"] == "f3" and not shift["happenings"]
        assert 4 < sign * shift["functions"][0]["points"] < 6
    assert re.search(r"\+[45]\.\d\d .* server +f3\n", lab.everprof("changes").stdout)
    assert not lab.json("changes", "--threshold", 8)["changes"]


@pytest.mark.parametrize("thin", [0, 1, 2])
def test_a_slice_of_one_sample_hides_nothing(lab, thin):
    history = History(lab)
    history.start(build(lab))
    for place, weights in enumerate([USUAL_WEIGHTS, gaining("f3", 5), None]):
        history.live(place == thin, samples=1).live(20 if weights else 0, weights)
    history.store()
    (shift,) = lab.json("changes")["changes"]
    assert shift["functions"][0]["symbol"] == "f3"


@pytest.mark.parametrize("bursts", [(6, 21, 22, 23, 50, 51, 52), (30, 31, 50, 51, 52, 66, 67)])
def test_another_functions_bursts_hide_no_gain_and_get_no_blame(lab, bursts):
    history = History(lab)
    history.start(build(lab))
    for second in range(80):
        weights = gaining("f3", 5) if second >= 24 else USUAL_WEIGHTS
        history.live(1, {**weights, "f9": 4} if second in bursts else weights)
    start = history.store()
    (shift,) = lab.json("changes")["changes"]
    assert abs(shift["time"] - start - 24) <= 2
    assert shift["functions"][0]["symbol"] == "f3"


def test_a_cycle_in_another_function_hides_no_gain(lab):
    history = History(lab)
    history.start(build(lab))
    for second in range(96):
        weights = gaining("f3", 5) if second >= 43 else USUAL_WEIGHTS
        history.live(1, {**weights, "f9": 2} if second % 16 < 7 else weights)
    start = history.store()
    (shift,) = lab.json("changes")["changes"]
    assert abs(shift["time"] - start - 43) <= 2
    assert shift["functions"][0]["symbol"] == "f3"


def test_what_recurs_is_no_change(lab):
    history = History(lab)
    history.start(build(lab))
    for _ in range(4):
        history.live(20, samples=300).live(20, {**USUAL_WEIGHTS, "f9": 2}, samples=300)
    history.store()
    assert not lab.json("changes")["changes"]
    assert "No share moved" in lab.everprof("changes").stdout


def test_a_new_service_and_a_new_build_are_named(lab):
    history = History(lab)
    old = history.start(build(lab))
    history.start(build(lab, "backup", 5), 8)
    new = history.start(build(lab, version=2), 9)
    history.live(20).live(20, pids=(7, 7, 8)).live(20, gaining("f1", 9), pids=(9, 9, 8)).store()
    appearance, deploy = lab.json("changes")["changes"]
    assert [h["text"] for h in appearance["happenings"]] == ["backup appeared"]
    assert appearance["apps"][0]["app"].endswith("/backup")
    assert [h["kind"] for h in deploy["happenings"]] == ["replaced"]
    assert f"{old[:12]}, then {new[:12]}" in deploy["happenings"][0]["text"]
    assert deploy["functions"][0]["symbol"] == "f1"


@pytest.mark.parametrize("earlier, kind", [(0, "appeared"), (3, "new_build")])
def test_a_library_that_was_cheap_before_is_named(lab, earlier, kind):
    history = History(lab)
    history.start(build(lab))
    old, new = (build(lab, "plugin.so", version) for version in (1, 2))
    history.load(old, 0x10000000).live(19).live(1, also=[0x10000000] * earlier)
    history.load(new, 0x20000000).live(20, also=[0x20000000] * 100).store()
    (shift,) = lab.json("changes")["changes"]
    assert [(h["kind"], h["subject"]) for h in shift["happenings"]] == [(kind, str(new))]


def test_too_little_says_so(lab):
    history = History(lab)
    history.start(build(lab))
    history.live(2).store()
    assert "Too short" in lab.everprof("changes").stdout
    for selection, said in ((["--app", "none"], "no samples match"), (["--until", "@9"], "holds")):
        done = lab.everprof("changes", *selection)
        assert said in done.stderr and "No share" not in done.stdout


def test_a_redeploy_under_the_daemon(lab):
    machine = lab.machine.start("--slice", "1s")
    for percent in (10, 15):
        deployed = machine.time
        process = machine.launch(lab.compile("service", "service.c", f"-DPERCENT={percent}"))
        for _ in range(20):
            process.run("validate", 10 * percent).run("parse", 1000 - 10 * percent)
        machine.flush()
    machine.stop()
    (shift,) = lab.json("changes", "--image", "service")["changes"]
    gains = {function["symbol"]: function["points"] for function in shift["functions"]}
    assert gains["validate"] == pytest.approx(5, abs=0.02)
    assert shift["time"] == pytest.approx(deployed, abs=0.01)
    happenings = [(each["kind"], each["subject"]) for each in shift["happenings"]]
    assert ("replaced", str(lab.dir / "service")) in happenings
    for title, shown in (("Its source", "BURNER(validate)"), ("Both sides", " validate\n")):
        command = re.search(rf"{title}: everprof (.*)", lab.everprof("changes").stdout)[1]
        assert shown in lab.everprof(*shlex.split(command)).stdout
