# Mask R-CNN on ResNet-50 FPN, at He et al.'s sizes and schedule. Sized for GPUs.
# For the paper's literal targets and anchors, give init_args `one_hot: true` and
# `heads.anchor_shapes: [0.5, 1, 2]`.
model:
  class_path: posearena.lightning_modules.MaskRCNN
  init_args:
    keypoint_regions: 32
    heads: {proposal_strides: [4, 8, 16, 32, 64]}
trunk: {name: resnet50.a1_in1k, width: 256}
data:
  dataset: coco
  # A 4:3 photograph's shorter side is about 800 pixels in testing, and 640 to 800 in training.
  input_size: 1056
  crop_size: 800
  batch_size: 16
  augmentation: {zoom: [0.8, 1], degrees: 0, colour: 0}
budget: {steps: 90000}
optimizer:
  name: sgd
  learning_rate: 0.02
  weight_decay: 0.0001
  warm_up: 0.0056  # 500 steps
  decay: 0
  drops: [[0.6667, 0.1], [0.8889, 0.01]]  # At 60,000 and 80,000
