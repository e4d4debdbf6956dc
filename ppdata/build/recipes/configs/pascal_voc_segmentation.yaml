_BASE_: _common
Variables: {crop_size: 512, long_size: 512}
DataLoader:
  Train:
    dataset:
      name: PascalVOC2012SegmentationDataSet
      root: /data/pascal_voc_2012
      transforms:
        - SegRescale: {long_size: $long_size}
        - SegRandomFlip
        - SegColorJitter: {brightness: 0.5, contrast: 0.5, saturation: 0.5}
        - SegRandomRescale: {scales: [0.5, 2]}
        - SegPadShortToCropSize: {crop_size: $crop_size}
        - SegCropImageAndMask: {crop_size: $crop_size, mode: random}
    sampler: {batch_size: 16}
  Eval:
    dataset:
      name: PascalVOC2012SegmentationDataSet
      root: /data/pascal_voc_2012
      list_file: VOCdevkit/VOC2012/ImageSets/Segmentation/val.txt
      transforms:
        - SegRescale: {long_size: $long_size}
        - SegPadShortToCropSize: {crop_size: $crop_size}
        - SegCropImageAndMask: {crop_size: $crop_size, mode: center}
    sampler: {batch_size: 16}
