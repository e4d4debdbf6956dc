DataLoader:
  Train:
    sampler: {name: DistributedSampler, shuffle: true, drop_last: true}
    loader: {num_workers: 8}
  Eval:
    sampler: {name: InferenceSampler, drop_last: false}
    loader: {num_workers: 8}
