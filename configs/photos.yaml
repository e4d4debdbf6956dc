# ResNet18 from scratch at 64 px, small enough for a CPU, on any photos sorted into folders:
#   data/photos/train/<class>/*.jpg
#   data/photos/validation/<class>/*.jpg
# For photos elsewhere, override the two image_root keys. See docs/training.md.

Global:
  output_dir: output/photos
  device: auto  # A GPU if Paddle sees one.
  epochs: 12
  print_batch_step: 10

Arch:
  name: ResNet18  # class_num defaults to the number of class folders.
  pretrained: False  # True downloads ImageNet weights.

Loss:
  Train:
    - CELoss: {weight: 1.0}

Optimizer:
  name: Momentum
  momentum: 0.9
  lr: {name: Cosine, learning_rate: 0.01, warmup_epoch: 1}
  regularizer: {name: L2, coeff: 0.0005}

Metric:
  Train:
    - TopkAcc: {topk: [1]}
  Eval:
    - TopkAcc: {topk: [1]}

DataLoader:
  Train:
    dataset:
      name: ImageFolderDataset
      image_root: data/photos/train
      transform_ops:
        - DecodeImage: {to_rgb: True}
        - RandCropImage: {size: 64, scale: [0.5, 1.0]}
        - RandFlipImage: {flip_code: 1}
        - NormalizeImage: &normalize
            scale: 1.0/255.0
            mean: [0.485, 0.456, 0.406]
            std: [0.229, 0.224, 0.225]
            order: hwc
    # A last batch of one or two photos would upset batch normalisation, hence drop_last.
    sampler: {name: DistributedBatchSampler, batch_size: 32, shuffle: True, drop_last: True}
    loader: {num_workers: 2, use_shared_memory: True}

  Eval:
    dataset:
      name: ImageFolderDataset
      image_root: data/photos/validation
      transform_ops:
        - DecodeImage: {to_rgb: True}
        - ResizeImage: {resize_short: 72}
        - CropImage: {size: 64}
        - NormalizeImage: *normalize
    sampler: {name: DistributedBatchSampler, batch_size: 32, shuffle: False, drop_last: False}
    loader: {num_workers: 2, use_shared_memory: True}
