"""The image, built on Debian 13, with the DaemonSet's privileges and no others.

The node is a guest, because the pod joins namespaces of process 1."""

import pytest

from support import wait_until
from support.containers import State
from support.guests import new_guest
from support.pods import Pod, build_image

STRANGER = "/usr/bin/setpriv --reuid 1001 --regid 1001 --clear-groups"
NODE = """
hostname node7; echo +memory >/sys/fs/cgroup/cgroup.subtree_control
modprobe -a 9pnet_virtio 9p overlay; mkdir /layer /upper /work.d /image
mount -t 9p -o trans=virtio,version=9p2000.L,msize=262144,cache=loose,ro image /layer
mount -t overlay -o lowerdir=/layer,upperdir=/upper,workdir=/work.d overlay /image
cp -r state /run/containerd; chmod -R go= /run/containerd
"""


@pytest.fixture(scope="module")
def pod(module_lab):
    """It runs beside another pod, whose program is only in that one's mounts, for its user."""
    files, command = build_image(module_lab)
    state = State(module_lab)
    cgroup = "/sys/fs/cgroup" + state.cri("cart", "cart", "cart-7d9f", "shop")
    guest = new_guest(module_lab, installed=False)
    guest.add_modules("9pnet_virtio", "9p", "overlay")
    for file in state.dir.rglob("config.json"):
        guest.add(file, str(file.relative_to(module_lab.dir)))
    for program in ("crun", "install", "nice", "perl", "setpriv"):
        guest.add_program(f"/usr/bin/{program}", f"/usr/bin/{program}")
    guest.add_program(module_lab.compile("actor", "actor.c"))
    guest.boot(cpus=1, shares={"image": files})
    guest.run(NODE)
    pod = Pod(guest, command)
    # With a rate, there is no cap on CPU time, which an emulated daemon would exceed.
    pod.files["everprof.conf"] += "frequency = 99\ncgroup = kubepods.slice"
    guest.run(f"mkdir -p box {cgroup}")
    pod.start()
    guest.run(
        f"""echo $$ >{cgroup}/cgroup.procs
        unshare -m sh -ec 'mount -t tmpfs none box; install -o 1001 -m 700 actor box/job
            sleep 1; exec nice -n 19 {STRANGER} box/job nest 9000' & echo $! >jobs
        nice -n 19 {STRANGER} /usr/bin/perl -e 'sub spin {{ 1 while 1 }} spin' & echo $! >>jobs"""
    )
    return pod


def await_stack(pod, ending):
    def has_it():
        pod.guest.run("sleep 2")
        pod.everprof("flush")
        return f"{ending} " in pod.everprof("export")

    wait_until(has_it, ending, 600)


def test_the_pod_names_another_pods_code(pod):
    await_stack(pod, ";outer;middle;own_work")
    (row,) = pod.rows("--by host,namespace,pod,container,cgroup --symbol own_work")
    assert [row[key] for key in ("host", "namespace", "pod", "container")] == [
        *("node7", "shop", "cart-7d9f", "cart")
    ]
    assert row["cgroup"].startswith("/kubepods.slice/")


def test_the_pod_sees_the_kernel_and_the_frames_of_a_language(pod):
    await_stack(pod, "main::spin")
    assert any(row["symbol"] for row in pod.rows("--by symbol --image [kernel]"))


def test_the_samples_and_the_programs_outlive_an_update(pod):
    await_stack(pod, "own_work")
    pod.guest.run("kill $(cat jobs)")
    assert pod.stop() == 0
    pod.start()
    assert "mov " in pod.everprof("annotate --symbol own_work --assembly")
    pod.everprof("check")
