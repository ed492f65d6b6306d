# The most accurate model for a few thousand photographs and a CPU: a detector and a single-person
# network, both on a frozen DINOv2.
model:
  class_path: posearena.lightning_modules.TopDown
  init_args: {size: [160, 224]}
trunk: {name: vit_small_patch14_dinov2.lvd142m, width: 64, frozen_stride: 16}
optimizer: {learning_rate: 0.01}
data:
  dataset: coco
  input_size: 384
  batch_size: 12
  echoes: 4
budget: {minutes: 20}
