"""A real OpenTelemetry Collector on loopback, which writes what it receives to a file."""

import json
import os
import socket
import subprocess

from clickhouse import free_ports
from runtimes import runtime
from support import TOP, wait_until
from support.otlp import rows_of

CORE, VERSION = "go.opentelemetry.io/collector", "v0.165.0"
CONTRIB = "github.com/open-telemetry/opentelemetry-collector-contrib"
PARTS = {
    "receivers": [{"gomod": f"{CORE}/receiver/otlpreceiver {VERSION}"}],
    "exporters": [{"gomod": f"{CONTRIB}/exporter/fileexporter v0.165.1"}],
    "providers": [{"gomod": f"{CORE}/confmap/provider/fileprovider v1.71.0"}],
}
UNOPTIMISED = "-gcflags=all=-N -l -dwarf=false"  # it compiles faster


def program():
    """Its makers' builder writes a program with only those parts. That is built once, and kept."""
    path = TOP / f"build/collector-{VERSION}/collector"
    if path.exists():
        return path
    path.parent.mkdir(exist_ok=True)
    go = runtime("go-nocgo", "1.26", "go")
    dist = {"name": "collector", "output_path": ".", "go": str(go)}
    plan = {"dist": dist, "conf_resolver": {"default_uri_scheme": "file"}, **PARTS}
    (path.parent / "builder.yaml").write_text(json.dumps(plan))
    modules = [part["gomod"] for kind in PARTS.values() for part in kind]
    wanted = "".join(f"require {module}\n" for module in [f"{CORE}/otelcol {VERSION}", *modules])
    (path.parent / "go.mod").write_text(f"module collector\ngo 1.26\n{wanted}")
    builder = [f"{CORE}/cmd/builder@{VERSION}", "--config=builder.yaml"]
    for words in (
        ["run", UNOPTIMISED, *builder, "--skip-get-modules", "--skip-compilation"],
        ["build", UNOPTIMISED, "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", "draft"],
    ):
        env = {**os.environ, "CGO_ENABLED": "0"}
        subprocess.run(["nice", go, *words], cwd=path.parent, env=env, check=True)
    return (path.parent / "draft").rename(path)


class Collector:
    """`http` are further settings of its receiver."""

    def __init__(self, lab, **http):
        self.lab, self.file = lab, lab.dir / "received.json"
        (self.port,) = free_ports(1)
        self.url = f"otlp{'s' * ('tls' in http)}://127.0.0.1:{self.port}"
        http["endpoint"] = f"127.0.0.1:{self.port}"
        settings = {
            "receivers": {"otlp": {"protocols": {"http": http}}},
            "exporters": {
                "file": {"path": str(self.file), "append": True, "flush_interval": "20ms"}
            },
            "service": {
                "telemetry": {"metrics": {"level": "none"}, "logs": {"level": "error"}},
                "pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}},
            },
        }
        (lab.dir / "collector.yaml").write_text(json.dumps(settings))
        lab.env["XDG_STATE_HOME"] = str(lab.dir / "state")
        self.start()

    def start(self):
        words = ["--feature-gates=service.profilesSupport", "--config=collector.yaml"]
        self.process = self.lab.spawn(program(), *words, preexec_fn=None)
        wait_until(self.listens, "the Collector")

    def listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0

    def push(self, *options, **how):
        return self.lab.everprof("push", "--to", self.url, *options, **how).stderr

    def rows(self, type="samples/count"):
        """Of the requests that it has written so far; after stop(), that is all."""
        return rows_of(map(json.loads, self.file.read_text().split("\n")[:-1]), type)
