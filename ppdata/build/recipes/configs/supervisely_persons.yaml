_BASE_: _common
Variables:
  crop_size: [320, 480]
DataLoader:
  Train:
    dataset:
      name: SuperviselyPersonsDataset
      root_dir: /data/supervisely-persons
      list_file: train.csv
      transforms:
        - SegRandomRescale: {scales: [0.25, 1]}
        - SegColorJitter: {brightness: 0.5, contrast: 0.5, saturation: 0.5}
        - SegRandomFlip
        - SegPadShortToCropSize: {crop_size: $crop_size}
        - SegCropImageAndMask: {crop_size: $crop_size, mode: random}
    sampler: {batch_size: 8}
    loader: {num_workers: 0}
  Eval:
    dataset:
      name: SuperviselyPersonsDataset
      root_dir: /data/supervisely-persons
      list_file: val.csv
      transforms:
        - SegResize: {w: $crop_size.0, h: $crop_size.1}
    sampler: {batch_size: 8}
    loader: {num_workers: 0}
