"""ppdata beside its peers, on the same images and cores. Run `python -m tools.benchmark -h`.

docs/performance.md gives the commands for the other races in this package.
"""
