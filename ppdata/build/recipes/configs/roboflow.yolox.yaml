# `dataset_name` has no default.
_BASE_: _detection
DataLoader:
  Train:
    dataset:
      name: RoboflowDetectionDataset
      data_dir: /data/rf100
      split: train
      ignore_empty_annotations: false
      transforms:
        - DetectionMosaic: {input_dim: $input_dim}
        - DetectionRandomAffine:
            {degrees: 0, translate: 0.1, scales: [0.5, 1.5], shear: 0, target_size: $input_dim, border_value: 128}
        - DetectionHSV: {prob: 1, hgain: 5}
        - DetectionHorizontalFlip: {prob: 0.5}
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionStandardize
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH}
    sampler: {min_samples: 512, drop_last: false}
    loader: {num_workers: 4}
  Eval:
    dataset:
      name: RoboflowDetectionDataset
      data_dir: /data/rf100
      split: valid
      transforms:
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionStandardize
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH, min_bbox_edge_size: 0}
    sampler: {batch_size: 32}
    loader: {num_workers: 4}
