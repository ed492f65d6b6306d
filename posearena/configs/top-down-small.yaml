# The two-stage model's single-person network on a frozen DINOv2, sized for a few thousand
# photographs and a CPU.
model:
  class_path: posearena.lightning_modules.TwoStage
  init_args: {size: [160, 224]}
trunk: {name: vit_small_patch14_dinov2.lvd142m, width: 64, frozen_stride: 16}
optimizer: {learning_rate: 0.01}
data:
  dataset: coco
  batch_size: 12
  echoes: 4
  augmentation: {zoom: [0.8, 1.25]}
budget: {minutes: 10}
