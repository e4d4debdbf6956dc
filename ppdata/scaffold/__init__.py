"""From class folders to list files and a config: `ppdata split` and `ppdata init`."""
