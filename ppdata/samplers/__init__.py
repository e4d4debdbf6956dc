"""Samplers. Importing a module registers its names."""

from ppdata.samplers import grouped, mixed, ordered, scales

__all__ = ["grouped", "mixed", "ordered", "scales"]
