# Jin et al.'s detector study: one Faster R-CNN against an ensemble of three, and NMS against Soft-NMS,
# all before one single-person network. Sized for a few thousand photographs and a CPU. The paper's
# detectors differ in their trunks, and these in their seeds and anchors.
trunk: {name: resnet18.tv_in1k, width: 64, max_stride: 16, frozen_stride: 4}
optimizer: {learning_rate: 0.01, trunk_rate: 0.3}
data:
  dataset: coco
  input_size: 448
  crop_size: 224
  batch_size: 12
budget: {minutes: 10}
model:
  class_path: posearena.lightning_modules.FasterRCNN
  init_args:
    heads: {proposal_strides: [8, 16, 32], proposals: 96, box_regions: 32, box_width: 256}
models:
  detector-a: {seed: 0, model: {init_args: {heads: {anchor_size: 4}}}}
  detector-b: {seed: 1, model: {init_args: {heads: {anchor_size: 3.5}}}}
  detector-c: {seed: 2, model: {init_args: {heads: {anchor_size: 4.5}}}}
  two-stage:
    model:
      class_path: posearena.lightning_modules.TwoStage
      init_args: {size: [160, 224]}
    data:
      batch_size: 16
      augmentation: {zoom: [0.8, 1.25]}
variants:
  nms:
    model: two-stage
    detector: {source: detector-a, suppression: nms}
  soft-nms-linear:
    model: two-stage
    detector: {source: detector-a, suppression: linear}
  soft-nms-gaussian:
    model: two-stage
    detector: {source: detector-a, suppression: gaussian}
  ensemble:
    model: two-stage
    detector: {source: [detector-a, detector-b, detector-c], suppression: nms}
  ensemble-soft-nms:
    model: two-stage
    detector: {source: [detector-a, detector-b, detector-c], suppression: gaussian}
