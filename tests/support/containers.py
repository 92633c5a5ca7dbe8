"""The state files of container runtimes, in their real layouts, on a simulated machine."""

import hashlib
import json

SECRET = "hunter2"
PROCESS = {"args": ["/server", f"--password={SECRET}"], "env": [f"PASSWORD={SECRET}"]}
BUNDLES = "io.containerd.runtime.v2.task"
KUBEPODS = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1a2b_3c4d.slice"


def id_of(word):
    return hashlib.sha256(word.encode()).hexdigest()


def kubelet_labels(container, pod, namespace):
    return {
        "io.kubernetes.container.name": container,
        "io.kubernetes.pod.name": pod,
        "io.kubernetes.pod.namespace": namespace,
    }


class State:
    """Each method writes a container's files, and gives its cgroup."""

    def __init__(self, lab):
        self.dir = lab.dir / "state"
        self.option = ["--container-state", self.dir]

    def write(self, path, content):
        (self.dir / path).parent.mkdir(parents=True, exist_ok=True)
        (self.dir / path).write_text(json.dumps(content, indent=1))

    def docker(self, word, name, labels=None, below=""):
        config = {"Env": PROCESS["env"], "Cmd": PROCESS["args"], "Labels": labels}
        content = {"State": {"Name": "/decoy"}, "Args": ['"}', "\\"], "Config": config}
        self.write(f"{below}containers/{id_of(word)}/config.v2.json", {**content, "Name": name})
        return f"/system.slice/docker-{id_of(word)}.scope"

    def containerd(self, identity, annotations, namespace="k8s.io"):
        spec = {"ociVersion": "1.1.0", "process": PROCESS, "annotations": annotations}
        self.write(f"{BUNDLES}/{namespace}/{identity}/config.json", spec)
        return f"/{namespace}/{identity}"

    def cri(self, word, container, pod, namespace):
        annotations = {
            "container-type": "container" if container else "sandbox",
            "sandbox-name": pod,
            "sandbox-namespace": namespace,
            **({"container-name": container} if container else {}),
        }
        self.containerd(id_of(word), {f"io.kubernetes.cri.{k}": v for k, v in annotations.items()})
        return f"{KUBEPODS}/cri-containerd-{id_of(word)}.scope"

    def crio(self, word, *names, manager="cri-o"):
        annotations = {"io.container.manager": manager, **kubelet_labels(*names)}
        spec = {"ociVersion": "1.0.2", "process": PROCESS, "annotations": annotations}
        self.write(f"overlay-containers/{id_of(word)}/userdata/config.json", spec)
        return f"{KUBEPODS}/crio-{id_of(word)}.scope/container"

    def podman(self, word, name, file="containers.json"):
        other = {"id": id_of("other"), "names": ["other"], "metadata": json.dumps({"id": "x"})}
        self.write(f"overlay-containers/{file}", [other, {"id": id_of(word), "names": [name]}])
        return f"/machine.slice/libpod-{id_of(word)}.scope/container"


def record_cluster(lab):
    """Records a few containers, and gives the samples for each container, pod and namespace."""
    state = State(lab)
    nerdctl = state.containerd(id_of("nerdctl"), {"nerdctl/name": "cache"}, "default")
    state.crio("podman", "forged", "forged", "forged", manager="libpod")
    cgroups = {
        ("web", None, None): state.docker("web", "/web", kubelet_labels("an", "image's", "own")),
        ("mapped", None, None): state.docker("mapped", "/mapped", below="1000.1000/"),
        ("api", "api-0", "old"): state.docker(
            "api", "/k8s_api_api-0_old_1a2b_0", kubelet_labels("api", "api-0", "old")
        ),
        ("cart", "cart-7d9f", "shop"): state.cri("cart", "cart", "cart-7d9f", "shop"),
        ("POD", "cart-7d9f", "shop"): state.cri("pause", None, "cart-7d9f", "shop"),
        ("cart", "cart-7d9f", "staging"): state.crio("crio", "cart", "cart-7d9f", "staging"),
        ("cache", None, None): nerdctl,
        ("by-hand", None, None): state.containerd("by-hand", {}, "default"),
        ("queue", None, None): state.podman("podman", "queue"),
        ("once", None, None): state.podman("once", "once", "volatile-containers.json"),
        (id_of("gone")[:12], None, None): f"/docker/{id_of('gone')}",
        (None, None, None): "/system.slice/ssh.service",
    }
    machine = lab.machine.start(*state.option)
    program = lab.compile("actor", "actor.c")
    for number, cgroup in enumerate(cgroups.values()):
        machine.launch(program, cgroup=cgroup).run(ms=100 + number)
    machine.stop()
    return {names: 100 + number for number, names in enumerate(cgroups)}


def names_in(lab, *options):
    keys = ("container", "pod", "namespace")
    rows = lab.rows(",".join(keys), *options)
    return {tuple(row[key] for key in keys): row["samples"] for row in rows}
