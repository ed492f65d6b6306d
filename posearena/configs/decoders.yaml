# One network with a centroid head and a PAF head, so that the confidence maps stay the same and only
# the grouping varies. Sized for a few thousand photographs and a CPU.
trunk: {name: resnet18.a1_in1k, width: 64}
data:
  dataset: coco
  input_size: 384
  crop_size: 192
  batch_size: 16
budget: {minutes: 10}
models:
  two-headed:
    model: {class_path: posearena.lightning_modules.TwoHeaded}
variants:
  partition: {model: two-headed, testing: {decoder: partition}}
  paf: {model: two-headed, testing: {decoder: paf}}
  multicut-on-votes: {model: two-headed, testing: {decoder: partition, multicut: true}}
  multicut-on-fields: {model: two-headed, testing: {decoder: paf, multicut: true}}
