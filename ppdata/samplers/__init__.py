"""Samplers. Importing a module registers its names."""

from ppdata.samplers import grouped, mixed, named, ordered, scales

__all__ = ["grouped", "mixed", "named", "ordered", "scales"]
