_BASE_: cityscapes_ddrnet
Variables: {crop_size: [1024, 512], scales: [0.125, 1.5], scale_factor: 0.5}
DataLoader:
  Train:
    sampler: {batch_size: 16}
  Eval:
    dataset:
      transforms:
        - SegRescale: {scale_factor: $scale_factor}
    sampler: {batch_size: 16}
