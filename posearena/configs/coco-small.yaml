# Every paradigm on one small trunk, compared on equal terms.
trunk: {name: resnet18.tv_in1k, width: 64, max_stride: 16, frozen_stride: 4}
optimizer: {learning_rate: 0.01, trunk_rate: 0.3}
data:
  dataset: coco
  input_size: 448
  crop_size: 224
  batch_size: 12
budget: {minutes: 20}
models:
  gpn:
    model: {class_path: posearena.lightning_modules.GPN}
  mspaf:
    model:
      class_path: posearena.lightning_modules.MSPAF
      init_args:
        decoder: {threshold: 0.2}
  mask-rcnn:
    model:
      class_path: posearena.lightning_modules.MaskRCNN
      init_args:
        keypoint_regions: 4
        max_oks: 0.6
        heads:
          proposal_strides: [8, 16, 32]
          anchor_size: 4
          proposals: 64
          box_regions: 16
          box_width: 256
          keypoint_width: 64
          keypoint_dilations: [1, 2, 4, 1]
          keypoint_cells: 28
          dense: true
  one-stage:
    model: {class_path: posearena.lightning_modules.OneStage}
  top-down:
    model:
      class_path: posearena.lightning_modules.TopDown
      init_args: {size: [160, 224]}
    data: {batch_size: 8}
