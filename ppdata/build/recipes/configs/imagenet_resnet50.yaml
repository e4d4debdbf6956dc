_BASE_: imagenet
Variables: {resize_size: 236, num_classes: 1000}
DataLoader:
  Train:
    dataset:
      transforms:
        - RandomResizedCropAndInterpolation: {size: $crop_size, interpolation: random}
        - RandomHorizontalFlip
        - RandAugmentTransform: {config_str: rand-m7-mstd0.5, crop_size: $crop_size, img_mean: $img_mean}
        - ToTensor
        - Normalize: {mean: $img_mean, std: $img_std}
      batch_transform_ops:
        - CollateMixup: {mixup_alpha: 0.2, cutmix_alpha: 1.0, label_smoothing: 0.1, num_classes: $num_classes}
    sampler: {batch_size: 236}
