_BASE_: _common
Variables:
  img_mean: [0.4914, 0.4822, 0.4465]
  img_std: [0.2023, 0.1994, 0.2010]
DataLoader:
  Train:
    dataset:
      name: VisionCifar10
      root: ./data/cifar10
      train: true
      download: true
      transforms:
        - RandomCrop: {size: 32, padding: 4}
        - RandomHorizontalFlip
        - ToTensor
        - Normalize: {mean: $img_mean, std: $img_std}
    sampler: {batch_size: 256, drop_last: false}
  Eval:
    dataset:
      name: VisionCifar10
      root: ./data/cifar10
      train: false
      download: true
      transforms:
        - ToTensor
        - Normalize: {mean: $img_mean, std: $img_std}
    sampler: {batch_size: 512}
