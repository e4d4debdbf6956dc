"""ppdata beside its peers, on the same images and cores. Run `python -m tools.benchmark -h`."""
