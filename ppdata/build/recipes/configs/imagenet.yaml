_BASE_: _common
Variables:
  crop_size: 224
  resize_size: 256
  img_mean: [0.485, 0.456, 0.406]
  img_std: [0.229, 0.224, 0.225]
DataLoader:
  Train:
    dataset:
      name: VisionImageFolder
      root: /data/Imagenet/train
      transforms:
        - RandomResizedCropAndInterpolation: {size: $crop_size}
        - RandomHorizontalFlip
        - ToTensor
        - Normalize: {mean: $img_mean, std: $img_std}
    sampler: {batch_size: 64, drop_last: false}
  Eval:
    dataset:
      name: VisionImageFolder
      root: /data/Imagenet/val
      transforms:
        - Resize: {size: $resize_size}
        - CenterCrop: {size: $crop_size}
        - ToTensor
        - Normalize: {mean: $img_mean, std: $img_std}
    sampler: {batch_size: 200}
