"""Emulated machines, for what must not be done to a real one."""

from .cross import CrossBuild
from .debian import AMD64, ARM64, Archive, Kernel
from .machine import Guest

__all__ = ["AMD64", "ARM64", "Archive", "CrossBuild", "Guest", "Kernel"]
