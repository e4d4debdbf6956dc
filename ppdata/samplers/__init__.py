"""Samplers. Importing a module registers its names."""

from ppdata.samplers import ordered

__all__ = ["ordered"]
