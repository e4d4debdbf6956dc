_BASE_: coco2017
DataLoader:
  Train:
    dataset:
      input_dim: [320, 320]
      transforms:
        - DetectionRandomAffine:
            {degrees: 0, translate: 0.1, scales: [0.5, 1.5], shear: 0, target_size: $input_dim, filter_box_candidates: true}
        - DetectionHSV: {prob: 1, hgain: 5}
        - DetectionHorizontalFlip: {prob: 0.5}
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionTargetsFormatTransform: {output_format: LABEL_NORMALIZED_CXCYWH}
    sampler: {batch_size: 32}
  Eval:
    dataset:
      input_dim: [320, 320]
      transforms:
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionTargetsFormatTransform: {output_format: LABEL_NORMALIZED_CXCYWH, min_bbox_edge_size: 0}
    sampler: {batch_size: 16}
