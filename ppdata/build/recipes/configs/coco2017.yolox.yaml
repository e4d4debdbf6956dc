_BASE_: coco2017
