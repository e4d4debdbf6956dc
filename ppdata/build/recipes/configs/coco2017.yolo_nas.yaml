_BASE_: coco2017
DataLoader:
  Train:
    dataset:
      transforms:
        - DetectionRandomAffine:
            {degrees: 0, translate: 0.25, scales: [0.5, 1.5], shear: 0, target_size: null, filter_box_candidates: true}
        - DetectionRGB2BGR: {prob: 0.5}
        - DetectionHSV: {prob: 0.5, hgain: 18}
        - DetectionHorizontalFlip: {prob: 0.5}
        - DetectionMixup: {input_dim: null, mixup_scale: [0.5, 1.5], prob: 0.5}
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionStandardize
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH}
    sampler: {batch_size: 25}
  Eval:
    dataset:
      input_dim: [636, 636]
      transforms:
        - DetectionRGB2BGR: {prob: 1}
        - DetectionPadToSize: {output_size: $input_dim, multiple_of: 32, pad_value: 114}
        - DetectionStandardize
        - DetectionImagePermute
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH, min_bbox_edge_size: 0}
    sampler: {batch_size: 25}
