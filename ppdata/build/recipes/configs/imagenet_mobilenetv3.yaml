_BASE_: imagenet
DataLoader:
  Train:
    sampler: {batch_size: 128}
    loader: {num_workers: 16}
  Eval:
    loader: {num_workers: 16}
