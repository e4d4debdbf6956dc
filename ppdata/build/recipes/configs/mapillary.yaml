# `config_version`, 1.2 or 2.0, picks the config file, the labels and the ignore label.
_BASE_: _common
Variables: {crop_size: 1024, long_size: 2048}
DataLoader:
  Train:
    dataset:
      name: MapillaryDataset
      root_dir: /data/mapillary-vistas-dataset_public_v2.0
      samples_sub_directory: training/images
      transforms:
        - SegRescale: {long_size: $long_size}
        - SegColorJitter: {brightness: 0.5, contrast: 0.5, saturation: 0.5}
        - SegRandomFlip
        - SegRandomRescale: {scales: [0.5, 2]}
        - SegPadShortToCropSize: {crop_size: $crop_size}
        - SegCropImageAndMask: {crop_size: $crop_size, mode: random}
    sampler: {batch_size: 4}
  Eval:
    dataset:
      name: MapillaryDataset
      root_dir: /data/mapillary-vistas-dataset_public_v2.0
      samples_sub_directory: validation/images
      transforms:
        - SegRescale: {long_size: $long_size}
        - SegPadToDivisible: {divisible_value: 32}
    sampler: {batch_size: 1}
