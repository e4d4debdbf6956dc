_BASE_: _common
Variables: {crop_size: 512, long_size: 608, short_size: 512}
DataLoader:
  Train:
    dataset:
      name: CoCoSegmentationDataSet
      root_dir: /data/coco/
      list_file: instances_train2017.json
      samples_sub_directory: images/train2017
      min_foreground_pixels: 1001
      dataset_classes_inclusion_tuples_list: &as_in_voc [
        [0, background], [5, airplane], [2, bicycle], [16, bird], [9, boat], [44, bottle], [6, bus],
        [3, car], [17, cat], [62, chair], [21, cow], [67, dining table], [18, dog], [19, horse],
        [4, motorcycle], [1, person], [64, potted plant], [20, sheep], [63, couch], [7, train], [72, tv]]
      transforms:
        - SegRandomFlip
        - SegRescale: {long_size: $long_size}
        - SegRandomRescale: {scales: [0.5, 2]}
        - SegPadShortToCropSize: {crop_size: $crop_size}
        - SegCropImageAndMask: {crop_size: $crop_size, mode: random}
    sampler: {batch_size: 8}
  Eval:
    dataset:
      name: CoCoSegmentationDataSet
      root_dir: /data/coco/
      list_file: instances_val2017.json
      samples_sub_directory: images/val2017
      dataset_classes_inclusion_tuples_list: *as_in_voc
      transforms:
        - SegRescale: {short_size: $short_size}
        - SegCropImageAndMask: {crop_size: $crop_size, mode: center}
    sampler: {batch_size: 24}
