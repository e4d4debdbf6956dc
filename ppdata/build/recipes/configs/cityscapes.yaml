_BASE_: _common
DataLoader:
  Train:
    dataset:
      name: CityscapesDataset
      root_dir: /data/cityscapes
      list_file: lists/train.lst
      labels_csv_path: lists/labels.csv
      transforms: []
    sampler: {batch_size: 8}
  Eval:
    dataset:
      name: CityscapesDataset
      root_dir: /data/cityscapes
      list_file: lists/val.lst
      labels_csv_path: lists/labels.csv
      transforms: []
    sampler: {batch_size: 8}
