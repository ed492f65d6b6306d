# The one-stage model, sized for a few thousand photographs and a CPU.
model: {class_path: posearena.lightning_modules.OneStage}
trunk: {name: resnet18.tv_in1k, width: 64, max_stride: 16, frozen_stride: 4}
optimizer: {learning_rate: 0.01, trunk_rate: 0.3}
data:
  dataset: coco
  input_size: 448
  crop_size: 224
  batch_size: 12
budget: {minutes: 20}
