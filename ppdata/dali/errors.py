"""How the parts of the DALI path decline work."""


class UnsupportedError(Exception):
    """DALI cannot give what the native path gives. The message says why; the native path runs."""
