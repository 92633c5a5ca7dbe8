"""A small shop's history, whose page each test sees both as a file and from a server."""

import pytest

from support import elf
from support.histories import build
from support.pages import serve

BEFORE = {"main;f0+4": 300, "main;f1+4": 200, "main;f2+9;vfs_read": 100}
AFTER = {**BEFORE, "main;f1+4": 20}


@pytest.fixture(scope="module")
def shop(module_lab):
    """Ten seconds, a mark, ten in which f1 has shrunk and a batch job runs, a gap of ten, and ten
    as at first. All along, a user runs a stripped program."""
    lab, machine = module_lab, module_lab.machine
    server, batch, blob = (build(lab, name) for name in ("server", "batch", "blob"))
    symbols = elf.symbols(blob)
    lab.call("strip", blob)
    lab.start_time = machine.time

    def start():
        machine.start("--slice", "1s", "--timeline", "-e", "cpu-clock,page-faults/period=1/")
        web = machine.launch(server, cgroup="/system.slice/web.service")
        user = machine.launch(blob, symbols, cgroup="/user.slice/session-1.scope")
        return [
            (web, BEFORE),
            (web.thread().rename("worker"), {"main;f4+9;f0+4": 30}),
            (user, {"main;f0": 50}),
        ]

    def live(work):
        for _ in range(10):
            end = machine.time + 1
            for task, stacks in work:
                for stack, ms in stacks.items():
                    task.run(stack, ms)
            work[0][0].cause("page-faults", 7, "main;f7+4")
            machine.idle(end - machine.time)

    work = start()
    live(work)
    lab.everprof("mark", "deploy")
    job = machine.launch(batch, cgroup="/system.slice/batch.service")
    live([(work[0][0], AFTER), *work[1:], (job, {"main;f5+4": 400})])
    machine.stop()
    machine.idle(10 - 0.001)
    live(start())
    machine.stop()
    lab.everprof("view", "-o", "shop.html")
    lab.addresses = {"file": (lab.dir / "shop.html").as_uri(), "served": serve(lab).address}
    return lab


def opened(chromium, address):
    chromium.resize(1280, 800)
    chromium.open(address)
    yield chromium
    assert not chromium.complaints()


@pytest.fixture(params=["file", "served"])
def either(request, chromium, shop):
    yield from opened(chromium, shop.addresses[request.param])


@pytest.fixture
def served(chromium, shop):
    yield from opened(chromium, shop.addresses["served"])
