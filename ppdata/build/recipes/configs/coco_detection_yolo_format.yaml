_BASE_: _detection
DataLoader:
  Train:
    dataset:
      name: YoloDarknetFormatDetectionDataset
      data_dir: /data/coco
      images_dir: images/train2017
      labels_dir: labels/train2017
      classes: &coco [
        person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
        fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow,
        elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee,
        skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard,
        tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich,
        orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed,
        dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven,
        toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush]
    sampler: {batch_size: 25}
  Eval:
    dataset:
      name: YoloDarknetFormatDetectionDataset
      data_dir: /data/coco
      images_dir: images/val2017
      labels_dir: labels/val2017
      classes: *coco
      with_crowd: false
      batch_transform_ops: [DetectionCollateFN]
    sampler: {batch_size: 25}
