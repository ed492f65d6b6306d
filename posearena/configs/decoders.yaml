# One network with a centroid head and a PAF head, so that the confidence maps stay the same and only
# the grouping varies. Sized for a few thousand photographs and a CPU.
trunk: {name: resnet18.tv_in1k, width: 64, max_stride: 16, frozen_stride: 4}
optimizer: {learning_rate: 0.01, trunk_rate: 0.3}
data:
  dataset: coco
  input_size: 448
  crop_size: 224
  batch_size: 12
budget: {minutes: 10}
models:
  two-headed:
    model: {class_path: posearena.lightning_modules.TwoHeaded}
variants:
  partition: {model: two-headed, testing: {decoder: partition}}
  paf: {model: two-headed, testing: {decoder: paf}}
  multicut-on-votes: {model: two-headed, testing: {decoder: partition, multicut: true}}
  multicut-on-fields: {model: two-headed, testing: {decoder: paf, multicut: true}}
