# Every paradigm on generated scenes, on a narrow ResNet that is trained from nothing.
trunk:
  name: resnet10t
  width: 48
  pretrained: false
  options: {channels: [32, 48, 96, 128], stem_width: 16}
data:
  dataset: generated
  input_size: 160
  crop_size: 96
  batch_size: 16
  augmentation: {zoom: [0.85, 1.15], degrees: 10, shift: 0.2}
budget: {minutes: 1}
optimizer: {learning_rate: 0.005}
models:
  gpn:
    model: {class_path: posearena.lightning_modules.GPN}
  mspaf:
    model: {class_path: posearena.lightning_modules.MSPAF}
  mask-rcnn:
    model:
      class_path: posearena.lightning_modules.MaskRCNN
      init_args:
        keypoint_regions: 2
        heads:
          proposal_strides: [16]
          anchor_size: 3.5
          proposals: 16
          box_regions: 12
          box_width: 128
          keypoint_width: 48
          keypoint_dilations: [1, 2, 4]
          keypoint_cells: 28
          dense: true
  one-stage:
    model: {class_path: posearena.lightning_modules.OneStage}
  top-down:
    model:
      class_path: posearena.lightning_modules.TopDown
      init_args: {size: [96, 96]}
    data: {batch_size: 8}
