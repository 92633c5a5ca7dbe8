"""The table in tests/areas: which tests run when, and what they may use."""

from dataclasses import dataclass

from support import TOP


@dataclass
class Area:
    name: str
    tier: str
    build: str
    runs: str
    directories: list

    @property
    def is_in_gate(self):
        return self.tier == "gate"

    @property
    def samples_live(self):
        return self.runs == "alone"


def read_areas():
    lines = (TOP / "tests/areas").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return [Area(*row[:4], [TOP / "tests" / name for name in row[4:]]) for row in rows]


def areas_of(path):
    """Those that own a file of tests. The others only take some of these areas' tests."""
    owners = [area for area in read_areas() if area.name not in ("slow", "threads")]
    return [area for area in owners if any(map(path.is_relative_to, area.directories))]
