_BASE_: cityscapes_ddrnet
Variables: {scales: [0.4, 1.6], jitter: 0.1, fill_image: [19, 0, 0]}
DataLoader:
  Train:
    sampler: {batch_size: 4}
  Eval:
    sampler: {batch_size: 4}
