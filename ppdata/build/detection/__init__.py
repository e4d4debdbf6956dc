"""detectron2's builders and config keys. `ppdata.detection` has the public names."""
