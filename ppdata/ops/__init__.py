"""Ops, by family. Importing a family registers its names."""

from ppdata.ops import decoding, geometry, mixing, normalize

__all__ = ["decoding", "geometry", "mixing", "normalize"]
