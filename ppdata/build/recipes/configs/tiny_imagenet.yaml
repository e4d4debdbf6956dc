_BASE_: imagenet
Variables:
  crop_size: 56
  resize_size: 64
  img_mean: [0.4802, 0.4481, 0.3975]
  img_std: [0.2770, 0.2691, 0.2821]
DataLoader:
  Train:
    dataset: {root: /data/TinyImagenet/train}
  Eval:
    dataset: {root: /data/TinyImagenet/val}
