# YOLOX's ops, for any reader of boxes.
_BASE_: _common
DataLoader:
  Train:
    dataset:
      input_dim: [640, 640]
      ignore_empty_annotations: true
      with_crowd: false
      transforms:
        - DetectionMosaic: {input_dim: $input_dim}
        - DetectionRandomAffine:
            {degrees: 10, translate: 0.1, scales: [0.1, 2], shear: 2, target_size: $input_dim, filter_box_candidates: true}
        - DetectionMixup: {input_dim: $input_dim, mixup_scale: [0.5, 1.5]}
        - DetectionHSV: {prob: 1, hgain: 5}
        - DetectionHorizontalFlip: {prob: 0.5}
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH}
      batch_transform_ops: [DetectionCollateFN]
    sampler: {batch_size: 16}
  Eval:
    dataset:
      input_dim: [640, 640]
      ignore_empty_annotations: false
      with_crowd: true
      transforms:
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH, min_bbox_edge_size: 0}
      batch_transform_ops: [CrowdDetectionCollateFN]
    sampler: {batch_size: 64}
