"""The container's image, and the DaemonSet's pod as a runtime would start it, without a cluster."""

import json
from pathlib import Path

import yaml

from guest.roots import builder_root, debian_root
from guest.toolchains import HOME
from support import TOP
from support.systems import CACHED, CCACHE

# What Kubernetes hides, or makes read-only, in a container that is not privileged.
MASKED = """/proc/acpi /proc/asound /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats
    /proc/sched_debug /proc/scsi /proc/timer_list /proc/timer_stats /sys/firmware""".split()
READ_ONLY = "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger".split()
NAMESPACES = ("mount", "network", "ipc", "uts", "cgroup")
SETS = ("bounding", "effective", "permitted")
CRIO_SECCOMP = Path("/usr/share/containers/seccomp.json")


def build_image(lab):
    """Gives the image's files and its command. Directories stand in for Debian's own image."""
    buildah = ["buildah", "--root", HOME / "images", "--runroot", lab.dir / "run"]

    def call(*words, **how):
        return lab.call(*buildah, *words, **how).stdout.strip()

    def base(name, root, *settings):
        if not call("images", "-q", f"localhost/{name}", status=None):
            container = call("from", "scratch")
            lab.call("cp", "-aT", root, call("mount", container))
            call("config", *settings, container)
            call("commit", "-q", "--rm", container, name)
        return f"localhost/{name}"

    slim = base("slim", debian_root("trixie-slim", "trixie"))
    tools = builder_root("trixie", "build-essential", "debhelper")
    builder = base("builder", tools, *(f"--env={name}={value}" for name, value in CACHED.items()))
    CCACHE.mkdir(exist_ok=True)
    arguments = {"BASE": slim, "BUILDER": builder, "DEB_BUILD_OPTIONS": "noopt nocheck"}
    call(
        *("build", "--isolation=chroot", "--pull-never", f"--volume={CCACHE}:/ccache"),
        *(f"--build-arg={name}={value}" for name, value in arguments.items()),
        *("-t", "everprof", "-f", TOP / "packaging/Containerfile", TOP),
    )
    lab.exits.callback(call, "rmi", "everprof")
    container = call("from", "--pull-never", "localhost/everprof")
    lab.exits.callback(call, "rm", container)
    settings = json.loads(call("inspect", container))["OCIv1"]["config"]
    return Path(call("mount", container)), settings["Cmd"]


def daemonset():
    """The pod's specification, and the text of its configuration file."""
    documents = yaml.safe_load_all((TOP / "packaging/daemonset.yaml").read_text())
    kinds = {document["kind"]: document for document in documents}
    return kinds["DaemonSet"]["spec"]["template"]["spec"], kinds["ConfigMap"]["data"]


def default_seccomp(capabilities):
    """CRI-O's default profile, whose rules depend on the container's capabilities."""
    profile = json.loads(CRIO_SECCOMP.read_text())

    def applies(rule):
        needs, bars = rule.get("includes", {}), rule.get("excludes", {})
        return (
            "amd64" in needs.get("arches", ["amd64"])
            and set(needs.get("caps", [])) <= set(capabilities)
            and not set(bars.get("caps", [])) & set(capabilities)
        )

    rules = [rule for rule in profile["syscalls"] if applies(rule)]
    fields = ("names", "action", "args", "errnoRet")
    return {
        "defaultAction": profile["defaultAction"],
        "defaultErrnoRet": profile["defaultErrnoRet"],
        "syscalls": [{key: rule[key] for key in fields if rule.get(key)} for rule in rules],
    }


def mounts(guest, pod, files):
    """Makes the volumes on the node, and gives all that is mounted in the container."""
    found = [
        ("/proc", "proc", "proc", []),
        ("/dev", "tmpfs", "tmpfs", ["mode=755"]),
        ("/sys", "sysfs", "sysfs", ["ro"]),
        ("/sys/fs/cgroup", "cgroup2", "cgroup2", ["ro"]),
    ]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in pod["containers"][0]["volumeMounts"]:
        volume = volumes[mount["name"]]
        source = volume.get("hostPath", {}).get("path", f"/data/{mount['name']}")
        if "configMap" in volume:
            write(guest, source, files[mount["subPath"]])
        else:
            guest.run(f"mkdir -p {source}")
        access = "ro" if mount.get("readOnly") else "rw"
        found.append((mount["mountPath"], "bind", source, ["rbind", access]))
    return [dict(zip(("destination", "type", "source", "options"), mount)) for mount in found]


def write(guest, path, text):
    guest.run(f"cat >{path} <<'END'\n{text}\nEND")


class Pod:
    """It runs in a guest, which has the image's files at /image."""

    def __init__(self, guest, command):
        self.guest, self.command = guest, command
        self.spec, self.files = daemonset()
        self.container = self.spec["containers"][0]
        self.security = self.container["securityContext"]
        assert self.spec["hostPID"] and self.security["capabilities"]["drop"] == ["ALL"]
        assert self.security["seccompProfile"]["type"] == "RuntimeDefault"
        self.capabilities = [f"CAP_{name}" for name in self.security["capabilities"]["add"]]

    def configuration(self):
        memory = int(self.container["resources"]["limits"]["memory"].removesuffix("Mi")) << 20
        return {
            "ociVersion": "1.0.2",
            "hostname": "everprof-pod",
            "root": {"path": "/image", "readonly": self.security["readOnlyRootFilesystem"]},
            "mounts": mounts(self.guest, self.spec, self.files),
            "process": {
                "args": self.command,
                "env": ["PATH=/usr/sbin:/usr/bin"],
                "cwd": "/",
                "user": {"uid": self.security["runAsUser"], "gid": 0},
                "capabilities": dict.fromkeys(SETS, self.capabilities),
                # As little as some nodes allow.
                "rlimits": [{"type": "RLIMIT_MEMLOCK", "hard": 65536, "soft": 65536}],
            },
            "linux": {
                "cgroupsPath": "/pod",
                "resources": {"memory": {"limit": memory}},
                "namespaces": [{"type": name} for name in NAMESPACES],
                "maskedPaths": MASKED,
                "readonlyPaths": READ_ONLY,
                "seccomp": default_seccomp(self.capabilities),
            },
        }

    def start(self):
        """Returns once the pod is ready."""
        write(self.guest, "config.json", json.dumps(self.configuration()))
        probe = " ".join(self.container["readinessProbe"]["exec"]["command"])
        self.guest.run(
            f"""rm -f ended; (crun run pod >said 2>&1 && echo 0 >ended || echo $? >ended) &
            until crun exec pod {probe}; do
                [ ! -e ended ] || {{ cat said; exit 1; }}; sleep 1; done"""
        )

    def everprof(self, arguments):
        """As with `kubectl exec`."""
        return self.guest.run(f"crun exec pod everprof {arguments}").stdout

    def rows(self, arguments):
        return json.loads(self.everprof(f"report --format json {arguments}"))["rows"]

    def stop(self):
        """Sends SIGTERM, as the kubelet does, and gives the exit status."""
        ending = "crun kill pod TERM; until [ -s ended ]; do sleep 0.2; done; cat ended"
        return int(self.guest.run(ending).stdout)
