"""Data sets as lists of dicts, one for each image, and the mappers that read them."""
