"""`get`, and the named recipes behind it."""
