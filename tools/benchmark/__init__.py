"""ppdata beside its peers, on the same images and cores. Run `python -m tools.benchmark -h`.

Detection, segmentation and pose are in `tools.benchmark.targets`, and loading a large COCO file in
`tools.benchmark.coco_json`.
"""
