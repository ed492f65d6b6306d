# gpn-mpii's network and schedule on COCO, which the paper does not use. COCO has five times as many
# people, and smaller ones, so there are fewer epochs and the input is larger.
model:
  class_path: posearena.lightning_modules.GPN
  init_args:
    stacks: 8
    targets: {nudge: 7}
trunk: {name: paper, width: 256}
data:
  dataset: coco
  input_size: 512
  crop_size: 256
  batch_size: 30
  augmentation: {zoom: [0.7, 1.3], degrees: 40, turned: 1, shift: 0.156}
budget: {epochs: 50}
optimizer:
  name: rmsprop
  learning_rate: 0.0025
  weight_decay: 0
  warm_up: 0.002
  decay: 0
  # Halved at the same shares of the budget as in gpn-mpii.
  drops: [[0.6, 0.5], [0.68, 0.25], [0.8, 0.125], [0.92, 0.0625]]
testing: {scales: [0.7, 0.85, 1, 1.15, 1.3], mirror: true}
