_BASE_: imagenet_efficientnet
DataLoader:
  Train:
    sampler: {batch_size: 256}
