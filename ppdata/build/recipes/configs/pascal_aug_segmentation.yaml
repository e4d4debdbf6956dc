_BASE_: pascal_voc_segmentation
DataLoader:
  Train:
    dataset: {name: PascalVOCAndAUGUnifiedDataset}
