"""Real Docker, containerd and Podman name their containers. Their packages are only unpacked. They
run without a network, and see an empty /run and /var/lib, and only the lab's cgroup."""

import contextlib
import shlex

from guest.debian import Archive
from support import go_on, wait_until
from support.containers import id_of, names_in
from support.lab import EVERY_FAULT

PACKAGES = "docker.io containerd runc podman conmon golang-github-containers-common".split()
DOCKERD = """--containerd /run/containerd/containerd.sock --iptables=false --ip-forward=false
    --ip-masq=false --bridge=none --storage-driver vfs --exec-opt native.cgroupdriver=cgroupfs"""
PODMAN = "podman --cgroup-manager cgroupfs --events-backend none --storage-driver vfs"
LIMITS = "--ulimit nofile=1024:1024 --ulimit nproc=1024:1024 --pids-limit 0"


def hold(lab, before, script):
    """Starts a process that keeps namespaces, and gives the words that enter them."""
    holder = lab.waiting(*before, "sh", "-ec", f"{script}; echo ready; read line")
    return ["nsenter", "-t", holder.pid, "-m", "-n"]


def remove_cgroups(top):
    (top / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text(), "the containers' end")
    for below in sorted(top.glob("*/**/"), reverse=True):
        with contextlib.suppress(FileNotFoundError):
            below.rmdir()


def test_real_runtimes(lab):
    tree = Archive().unpack(*PACKAGES)
    top = lab.cgroup.path
    lab.exits.callback(remove_cgroups, top)
    (lab.dir / "rootfs").mkdir()
    lab.toucher("rootfs/actor", "-static")
    lab.env["PATH"] = f"{tree}/usr/bin:{tree}/usr/sbin:{lab.env['PATH']}"
    machine = hold(
        lab,
        ["unshare", "-mn"],
        f"""for dir in /run /var/lib /opt /dev/shm; do mount -t tmpfs none $dir; done
        mkdir /run/upper /run/work
        mount -t overlay o -o lowerdir={tree}/etc:/etc,upperdir=/run/upper,workdir=/run/work /etc
        echo '{{"data-root": "/var/lib/moved"}}' >/etc/docker/daemon.json""",
    )
    inside = [*hold(lab, [*machine, "unshare", "-mC"], f"mount --bind {top} /sys/fs/cgroup"), "-C"]

    def start(command):
        return lab.spawn(*inside, *shlex.split(command))

    def works(command):
        return lab.run(*inside, "sh", "-c", command, status=None).returncode == 0

    start("containerd --log-level fatal")
    wait_until(lambda: works("test -S /run/containerd/containerd.sock"), "containerd")
    start(f"dockerd --log-level fatal {DOCKERD}")
    wait_until(lambda: works(f"tar -C {lab.dir}/rootfs -c . | docker import - image"), "Docker")
    names = {"container-name": "cart", "sandbox-name": "cart-0", "sandbox-namespace": "shop"}
    cri = " ".join(f"--annotation io.kubernetes.cri.{key}={name}" for key, name in names.items())
    ctr = "run --rm --cpu-shares 0 --rootfs"
    podman = f"{PODMAN} --conmon {tree}/usr/bin/conmon --runtime {tree}/usr/sbin/runc"
    podman += f" run --rm -i --name queue --network none --security-opt seccomp=unconfined {LIMITS}"
    commands = {
        ("web", None, None): "docker run --rm -i --name web --network none image",
        ("by-hand", None, None): f"ctr {ctr} {lab.dir}/rootfs by-hand",
        ("cart", "cart-0", "shop"): f"ctr -n k8s.io {ctr} {cri} {lab.dir}/rootfs {id_of('cart')}",
        ("queue", None, None): f"{podman} --rootfs {lab.dir}/rootfs",
    }
    containers = [start(f"{command} /actor wait touch 100 wait") for command in commands.values()]
    for container in containers:
        assert container.stdout.readline() == "ready\n"
    lab.call(*machine, lab.program, "start", "--cgroup", top, *EVERY_FAULT)
    lab.adopt_daemon()
    for container in containers:
        go_on(container)
    lab.everprof("flush")
    for container in containers:
        container.communicate("\n")
    lab.everprof("stop")
    assert names_in(lab, "--symbol", "own_work") == dict.fromkeys(commands, 100)
