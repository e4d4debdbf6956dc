_BASE_: _detection
DataLoader:
  Train:
    dataset:
      name: COCODetectionDataset
      data_dir: /data/coco
      subdir: images/train2017
      json_file: instances_train2017.json
  Eval:
    dataset:
      name: COCODetectionDataset
      data_dir: /data/coco
      subdir: images/val2017
      json_file: instances_val2017.json
