"""Looking at the data of a config: `ppdata check`, `preview` and `bench`."""
