_BASE_: imagenet_resnet50
Variables:
  resize_size: 249
  img_mean: [0.5, 0.5, 0.5]
  img_std: [0.5, 0.5, 0.5]
DataLoader:
  Train:
    sampler: {batch_size: 64}
