_BASE_: coco2017
Variables:
  input_dim: [640, 640]
  random_resize_sizes: [320, 352, 384, 416, 448, 480, 512, 544, 576, 608, 640, 672, 704, 736, 768]
  img_mean: [123.675, 116.28, 103.53]
  img_std: [58.395, 57.12, 57.375]
DataLoader:
  Train:
    dataset:
      input_dim: null
      transforms:
        - DetectionRandomAffine:
            {degrees: 0, translate: 0.25, scales: [0.5, 1.5], shear: 0, target_size: null, filter_box_candidates: true}
        - DetectionRandomRotate90: {prob: 0.5}
        - DetectionRGB2BGR: {prob: 0.25}
        - DetectionHSV: {prob: 0.5, hgain: 18}
        - DetectionHorizontalFlip: {prob: 0.5}
        - DetectionMixup: {input_dim: null, mixup_scale: [0.5, 1.5], prob: 0.5}
        - DetectionNormalize: {mean: $img_mean, std: $img_std}
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH}
      batch_transform_ops:
        - PPYoloECollateFN: {random_resize_sizes: $random_resize_sizes, random_resize_modes: [0, 1, 2, 3, 4]}
    sampler: {batch_size: 32}
  Eval:
    dataset:
      input_dim: null
      transforms:
        - DetectionRescale: {output_shape: $input_dim}
        - DetectionNormalize: {mean: $img_mean, std: $img_std}
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH, min_bbox_edge_size: 0}
      batch_transform_ops: [CrowdDetectionPPYoloECollateFN]
