_BASE_: imagenet_efficientnet
DataLoader:
  Train:
    sampler: {batch_size: 256, drop_last: true}
  Eval:
    sampler: {batch_size: 256}
