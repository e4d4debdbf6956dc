"""Data sets, by file format. Importing a module registers its names."""

from ppdata.datasets import cifar, faces, folders, lists, mixed, persons, retrieval

__all__ = ["cifar", "faces", "folders", "lists", "mixed", "persons", "retrieval"]
