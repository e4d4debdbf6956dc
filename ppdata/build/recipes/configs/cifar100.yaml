_BASE_: cifar10
Variables:
  img_mean: [0.5071, 0.4865, 0.4409]
  img_std: [0.2673, 0.2564, 0.2762]
DataLoader:
  Train:
    dataset: {name: VisionCifar100, root: /data/cifar100}
  Eval:
    dataset: {name: VisionCifar100, root: /data/cifar100}
