"""Containers, pods and namespaces have names, which outlive them."""

import json
import os
import shutil

import pytest

from support import contents, need_root
from support.containers import SECRET, State, id_of, kubelet_labels, names_in, record_cluster
from support.pages import serve


@pytest.fixture(scope="module")
def cluster(module_lab):
    expected = record_cluster(module_lab)
    shutil.rmtree(module_lab.dir / "state")
    return expected


def test_each_runtime_names_its_containers(module_lab, cluster):
    assert names_in(module_lab) == cluster
    module_lab.everprof("archive", "-o", "all.archive")
    assert names_in(module_lab, "--db", "all.archive") == cluster
    served = serve(module_lab).get("/api/report?by=container&pod=cart*&namespace=staging")
    assert [row["container"] for row in json.loads(served.body)["rows"]] == ["cart"]


@pytest.mark.parametrize(
    "selection,containers",
    [
        ("--container web", {"web"}),
        ("--container ca* --container once", {"cart", "cache", "once"}),
        (f"--container {id_of('web')}", {"web"}),
        (f"--container {id_of('gone')[:12]}", {id_of("gone")[:12]}),
        ("--unit queue", {"queue"}),
        ("--pod cart-* --namespace shop", {"cart", "POD"}),
    ],
)
def test_selection(module_lab, cluster, selection, containers):
    assert set(module_lab.counts("container", *selection.split())) == containers


@pytest.mark.parametrize(
    "key,listed", [("container", "once"), ("pod", "api-0"), ("namespace", "staging")]
)
def test_a_miss_lists_what_there_is(module_lab, cluster, key, listed):
    said = module_lab.everprof("report", f"--{key}", "nothing").stderr
    assert listed in said.split(f"{key}s:")[1]


@pytest.mark.slow
def test_late_renamed_removed_and_hostile_containers(lab):
    state = State(lab)
    hostile = ["/a\x1b[2Jb", "/" + "x" * 300, {"Name": "/deep"}, ""]
    cgroups = [state.docker(str(number), name) for number, name in enumerate(hostile)]
    cgroups += [state.docker("pipe", "/pipe"), state.docker("nested", "/nested")]
    pipe = state.dir / f"containers/{id_of('pipe')}/config.v2.json"
    pipe.unlink()
    os.mkfifo(pipe)
    (state.dir / f"containers/{id_of('nested')}/config.v2.json").write_text('{"a":[' * 500_000)
    # A user may call a cgroup of their own after anyone's container.
    state.docker("roots", "/roots")
    cgroups.append(f"/user.slice/user-7.slice/user@7.service/docker-{id_of('roots')}.scope")
    machine = lab.machine.start(*state.option)
    program = lab.compile("actor", "actor.c")
    for cgroup in cgroups:
        machine.launch(program, cgroup=cgroup).run(ms=10)
    late = machine.launch(program, cgroup=f"/docker/{id_of('late')}/docker/{id_of('roots')}")
    steps = [None, "/first", "/second"]
    for number, name in enumerate([*steps, None]):
        if name:
            state.docker("late", name)
        elif number:
            shutil.rmtree(state.dir)
        late.run(ms=100 * (number + 1))
        machine.idle(61)
    log = b"".join(data or b"" for data in contents(lab.db).values())
    machine.stop()
    unnamed = {id_of(word)[:12]: 10 for word in ("0", "1", "2", "3", "pipe", "nested", "roots")}
    in_turn = {id_of("late")[:12]: 100, "first": 200, "second": 700}
    assert lab.counts("container") == unnamed | in_turn
    assert SECRET.encode() not in log


def test_a_rootless_container_has_a_name_but_no_pod(lab):
    need_root()
    state = State(lab)
    state.docker("own", "/k8s_api_api-0_prod_1a2b_0", kubelet_labels("api", "api-0", "prod"))
    os.chown(state.dir / f"containers/{id_of('own')}/config.v2.json", 7, 7)
    cgroup = f"/user.slice/user-7.slice/user@7.service/user.slice/docker-{id_of('own')}.scope"
    machine = lab.machine.start(*state.option)
    machine.launch(lab.compile("actor", "actor.c"), cgroup=cgroup).run(ms=10)
    machine.stop()
    assert names_in(lab) == {("api", None, None): 10}


@pytest.mark.slow
def test_names_survive_summaries_and_a_roll_up(lab):
    state = State(lab)
    cgroup = state.cri("cart", "cart", "cart-0", "shop")
    program = lab.compile("actor", "actor.c")
    machine = lab.machine.start(*state.option, "--keep-detail", "1h")
    task = machine.launch(program, cgroup=cgroup)
    for _ in range(4):
        task.run(ms=100)
        machine.idle(3600)
    machine.stop()
    lab.everprof("check")
    assert any(entry.get("rollup_step") for entry in lab.json("history")["entries"])
    assert names_in(lab) == {("cart", "cart-0", "shop"): 400}
    assert lab.counts("app", "--pod", "cart-0") == {str(program): 400}
    assert not lab.counts("app", "--pod", "other")
    sides = ["--base", "--pod cart-0", "--new", "--namespace shop", "--by", "pod", "--all"]
    assert [row["pod"] for row in lab.json("diff", *sides)["rows"]] == ["cart-0"]
