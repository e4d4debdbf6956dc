_BASE_: cityscapes_stdc_seg50
Variables: {crop_size: [1536, 768], scale_factor: 0.75}
DataLoader:
  Train:
    sampler: {batch_size: 4}
  Eval:
    sampler: {batch_size: 4}
