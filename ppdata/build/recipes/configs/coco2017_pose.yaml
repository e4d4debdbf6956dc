_BASE_: _common
Variables:
  input_dim: [640, 640]
DataLoader:
  Train:
    dataset:
      <<: &shared
        name: COCOKeypointsDataset
        data_dir: /data/coco
        target_generator:
          DEKRTargetsGenerator: {output_stride: 4, sigma: 2, center_sigma: 4, bg_weight: 0.1, offset_radius: 4}
        batch_transform_ops: [KeypointsCollate]
      images_dir: images/train2017
      json_file: annotations/person_keypoints_train2017.json
      include_empty_samples: false
      min_instance_area: 128
      transforms:
        - &fit {KeypointsLongestMaxSize: {max_height: $input_dim.0, max_width: $input_dim.1}}
        - &pad
          KeypointsPadIfNeeded: {min_height: $input_dim.0, min_width: $input_dim.1, image_pad_value: 127, mask_pad_value: 1}
        - KeypointsRandomHorizontalFlip: {prob: 0.5}
        - KeypointsRandomAffineTransform:
            {max_rotation: 30, min_scale: 0.75, max_scale: 1.5, max_translate: 0.2, image_pad_value: 127, mask_pad_value: 1}
        - KeypointsImageToTensor
        - &normalize {KeypointsImageNormalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
    sampler: {batch_size: 8}
  Eval:
    dataset:
      <<: *shared
      images_dir: images/val2017
      json_file: annotations/person_keypoints_val2017.json
      include_empty_samples: true
      with_crowd: true
      transforms: [*fit, *pad, KeypointsImageToTensor, *normalize]
    sampler: {batch_size: 24}
