"""Emulated machines, for what must not be done to a real one."""

from .debian import AMD64, Archive, Kernel
from .machine import Guest

__all__ = ["AMD64", "Archive", "Guest", "Kernel"]
