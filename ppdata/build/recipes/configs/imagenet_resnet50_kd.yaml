_BASE_: imagenet_resnet50
Variables: {resize_size: 256}
DataLoader:
  Train:
    sampler: {name: RepeatAugSampler, num_repeats: 3, batch_size: 192}
  Eval:
    sampler: {batch_size: 256}
