# The two-stage model's single-person network, sized for a few thousand photographs and a CPU.
model:
  class_path: posearena.lightning_modules.TwoStage
  init_args: {size: [96, 128]}
trunk: {name: resnet18.a1_in1k, width: 64}
data:
  dataset: coco
  batch_size: 32
  augmentation: {zoom: [0.8, 1.25]}
budget: {minutes: 10}
