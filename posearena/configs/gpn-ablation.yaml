# Nie et al.'s ablations, all on one checkpoint, sized for a few thousand photographs and a CPU.
trunk: {name: resnet18.tv_in1k, width: 64, max_stride: 16, frozen_stride: 4}
optimizer: {learning_rate: 0.01, trunk_rate: 0.3}
data:
  dataset: coco
  input_size: 448
  crop_size: 224
  batch_size: 12
budget: {minutes: 10}
models:
  gpn:
    model:
      class_path: posearena.lightning_modules.GPN
      init_args: {stacks: 3}
    testing: {scales: [0.7, 0.85, 1, 1.15, 1.3]}
  refiner:
    model:
      class_path: posearena.lightning_modules.TwoStage
      init_args: {size: [160, 224]}
    data:
      batch_size: 16
      augmentation: {zoom: [0.8, 1.25]}
# Each way of grouping has its own best cut.
variants:
  full:
    model: gpn
    refiner: refiner
    tune: &cuts {cut: [1, 0.7, 0.5, 0.35, 0.25, 0.18]}
  no-partition:
    model: gpn
    refiner: refiner
    testing: {decoding: {partition: false}}
    tune: *cuts
  no-greedy-inference:
    model: gpn
    refiner: refiner
    testing: {decoding: {inference: none}}
    tune: *cuts
  algorithm-1:
    model: gpn
    refiner: refiner
    testing: {decoding: {inference: one-at-a-time}}
    tune: *cuts
  no-refinement: {model: gpn, tune: *cuts}
  smaller-input: {model: gpn, refiner: refiner, testing: {input_size: 288}, tune: *cuts}
  # One scale and unrefined, from the last stack and from each earlier one.
  vanilla: {model: gpn, testing: {scales: [1]}, tune: *cuts}
  vanilla-stack-2: {model: gpn, testing: {scales: [1], stage: 2}, tune: *cuts}
  vanilla-stack-1: {model: gpn, testing: {scales: [1], stage: 1}, tune: *cuts}
