# top-down-small on a ResNet-18: several times as fast in prediction.
model:
  class_path: posearena.lightning_modules.TwoStage
  init_args: {size: [160, 224]}
trunk: {name: resnet18.tv_in1k, width: 64, max_stride: 16, frozen_stride: 4}
optimizer: {learning_rate: 0.01, trunk_rate: 0.3}
data:
  dataset: coco
  batch_size: 16
  augmentation: {zoom: [0.8, 1.25]}
budget: {minutes: 10}
