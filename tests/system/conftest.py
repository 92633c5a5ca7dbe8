"""The installed programs, a cgroup for each test, and the closing count."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BUILD, Lab

import clickhouse  # support has put it on the path
from fleets import Fleet


def pytest_addoption(parser):
    parser.addoption("--scratch", help="work in this empty directory, and leave the files there")


@pytest.fixture(scope="session")
def root(pytestconfig):
    """A directory that any user may enter, with Everprof installed below it."""
    given = pytestconfig.getoption("scratch")
    path = Path(given or tempfile.mkdtemp(prefix="everprof-")).resolve()
    if not path.is_dir() or any(path.iterdir()):
        pytest.exit(f"--scratch needs an empty directory, and {path} is none; try mktemp -d", 2)
    path.chmod(0o755)
    subprocess.run(
        ["make", "-s", "-C", BUILD, "install", f"DESTDIR={path}"], check=True, capture_output=True
    )
    yield path
    if not given:
        shutil.rmtree(path)


def make_lab(root):
    lab = Lab(root)
    yield lab
    lab.close()


lab = pytest.fixture(name="lab")(make_lab)
module_lab = pytest.fixture(name="module_lab", scope="module")(make_lab)


@pytest.fixture(scope="session")
def cluster(root):
    with clickhouse.Cluster(root) as started:
        yield started


@pytest.fixture
def fleet(lab, cluster):
    return Fleet(lab, cluster)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    is_excused = report.skipped and re.search("hardware|the shared data", str(report.longrepr))
    if report.skipped and os.environ.get("CI") and not is_excused:
        report.outcome = "failed"
        report.longrepr = f"only a lack of hardware may skip a test in CI: {report.longrepr}"


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")


def pytest_configure(config):
    config.addinivalue_line("markers", "plain: slow, and gains nothing from sanitizers")
