"""The installed programs, a lab for each test, and the closing count."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import BUILD  # noqa: E402
from support.lab import Lab  # noqa: E402
from support.tiers import areas_of  # noqa: E402

pytest_plugins = ["support.fleets", "support.pages"]  # for their fixtures
PR_SET_CHILD_SUBREAPER = 36


def pytest_addoption(parser):
    parser.addoption("--keep", action="store_true", help="leave the tests' files, and say where")


def is_worker(config):
    return hasattr(config, "workerinput")


def pytest_configure(config):
    """Installs Everprof below a directory that any user may enter. Workers inherit its name."""
    if is_worker(config):
        return
    # Daemons become our children. Else `everprof stop` waits for init to reap them, which is slow.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    root = Path(tempfile.mkdtemp(prefix="everprof-")).resolve()
    root.chmod(0o755)
    os.environ["EVERPROF_ROOT"] = str(root)
    if config.getoption("keep"):
        print(f"The tests' files stay in {root}")
    else:
        config.add_cleanup(lambda: shutil.rmtree(root))
    install = ["make", "-s", "-C", BUILD, "install", f"DESTDIR={root}"]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    for program in ("unit-tests", "everprofd-simulated"):  # each looks for the worker beside it
        shutil.copy(BUILD / program, root / "usr/local/libexec")
    if BUILD.name == "threads":  # the worker has no threads, and its sandbox forbids TSan's own
        for worker in ("everprof-worker", "everprof-worker-lean"):
            shutil.copy(BUILD.parent / "plain" / worker, root / "usr/local/libexec")


@pytest.fixture(scope="session")
def root():
    return Path(os.environ["EVERPROF_ROOT"])


def make_lab(root, request):
    (area,) = areas_of(request.path)
    lab = Lab(root, area)
    yield lab
    lab.close()


lab = pytest.fixture(name="lab")(make_lab)
module_lab = pytest.fixture(name="module_lab", scope="module")(make_lab)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    is_excused = report.skipped and re.search("hardware|the shared data", str(report.longrepr))
    if report.skipped and os.environ.get("CI") and not is_excused:
        report.outcome = "failed"
        report.longrepr = f"only a lack of hardware may skip a test in CI: {report.longrepr}"


def pytest_terminal_summary(terminalreporter, config):
    """tests/run adds up these counts over the areas."""
    if is_worker(config):
        return
    passed, failed, errors, skipped = (
        len(terminalreporter.stats.get(outcome, []))
        for outcome in ("passed", "failed", "error", "skipped")
    )
    with open(os.environ.get("EVERPROF_COUNTS", os.devnull), "a") as counts:
        print(passed, failed + errors, skipped, file=counts)
