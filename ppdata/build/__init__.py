"""The front doors: arguments in, one Loader out."""
