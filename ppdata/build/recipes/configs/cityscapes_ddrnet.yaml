_BASE_: cityscapes
Variables: {crop_size: 1024, scales: [0.5, 2], jitter: 0.5, fill_image: 0}
DataLoader:
  Train:
    dataset:
      transforms:
        - SegColorJitter: {brightness: $jitter, contrast: $jitter, saturation: $jitter}
        - SegRandomFlip
        - SegRandomRescale: {scales: $scales}
        - SegPadShortToCropSize: {crop_size: $crop_size, fill_image: $fill_image}
        - SegCropImageAndMask: {crop_size: $crop_size, mode: random}
    sampler: {batch_size: 6}
  Eval:
    sampler: {batch_size: 6}
