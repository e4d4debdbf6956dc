"""Data sets, by file format. Importing a module registers its names."""

from ppdata.datasets import folders, lists

__all__ = ["folders", "lists"]
