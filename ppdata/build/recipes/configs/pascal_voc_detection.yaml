_BASE_: _detection
DataLoader:
  Train:
    dataset:
      name: PascalVOCUnifiedDetectionTrainDataset
      data_dir: ./data/pascal_voc/
      download: true
      input_dim: [320, 320]
      transforms:
        - DetectionPaddedRescale: {input_dim: $input_dim}
        - DetectionTargetsFormatTransform: {output_format: LABEL_CXCYWH}
  Eval:
    dataset:
      name: PascalVOCDetectionDataset
      data_dir: ./data/pascal_voc/
      images_sub_directory: images/test2007/
      download: true
      input_dim: [320, 320]
