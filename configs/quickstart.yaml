# Four generated patterns, learnt on a CPU in seconds. Chance is a top-1 of 0.25.
#   python tools/make_demo_data.py && python tools/train.py -c configs/quickstart.yaml

Global:
  output_dir: output/quickstart
  device: cpu
  epochs: 3
  print_batch_step: 8

Arch:
  name: ResNet18
  class_num: 4

Loss:
  Train:
    - CELoss: {weight: 1.0}

Optimizer:
  name: Momentum
  momentum: 0.9
  lr: {name: Cosine, learning_rate: 0.005, warmup_epoch: 1}

Metric:
  Train:
    - TopkAcc: {topk: [1]}
  Eval:
    - TopkAcc: {topk: [1]}

DataLoader:
  Train:
    dataset:
      name: ImageNetDataset
      image_root: data/demo
      cls_label_path: data/demo/train_list.txt  # Lines of "path label".
      transform_ops:
        - DecodeImage: {to_rgb: True}
        - RandCropImage: {size: 32, scale: [0.5, 1.0]}
        - RandFlipImage: {flip_code: 1}
        - NormalizeImage: &normalize
            scale: 1.0/255.0
            mean: [0.485, 0.456, 0.406]
            std: [0.229, 0.224, 0.225]
            order: hwc
    sampler: {name: DistributedBatchSampler, batch_size: 32, shuffle: True, drop_last: True}
    loader: {num_workers: 2, use_shared_memory: True}

  Eval:
    dataset:
      name: ImageNetDataset
      image_root: data/demo
      cls_label_path: data/demo/val_list.txt
      transform_ops:
        - DecodeImage: {to_rgb: True}
        - ResizeImage: {resize_short: 36}
        - CropImage: {size: 32}
        - NormalizeImage: *normalize
    sampler: {name: DistributedBatchSampler, batch_size: 32, shuffle: False, drop_last: False}
    loader: {num_workers: 2, use_shared_memory: True}
