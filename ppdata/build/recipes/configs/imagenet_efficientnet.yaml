_BASE_: imagenet
DataLoader:
  Train:
    dataset:
      transforms:
        - RandomResizedCropAndInterpolation: {size: $crop_size, interpolation: random}
        - RandomHorizontalFlip
        - RandAugmentTransform: {config_str: rand-m9-mstd0.5, crop_size: $crop_size, img_mean: $img_mean}
        - ToTensor
        - Normalize: {mean: $img_mean, std: $img_std}
        - RandomErase: {probability: 0.2, value: random}
