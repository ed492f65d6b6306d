# Cao et al.'s six-stage part affinity network on COCO, sized for GPUs: the baseline of mspaf-coco.
model:
  class_path: posearena.lightning_modules.PAF
  init_args: {stages: 6, layers: 5}
trunk: {name: paper, width: 128}
data:
  dataset: coco
  input_size: 512
  crop_size: 384
  batch_size: 10
  augmentation: {person_height: 0.6, zoom: [0.5, 1.1], degrees: 40, turned: 1, shift: 0.1}
budget: {steps: 440000}
optimizer:
  name: sgd
  # Cao et al. sum their loss over the maps, and have 4e-5 and 5e-4. Ours is divided by the
  # foreground, so the rate is 50 times that, and the weight decay a fiftieth.
  learning_rate: 0.002
  weight_decay: 0.00001
  warm_up: 0.002
  decay: 0
  # A third every 136,106 steps.
  drops: [[0.309, 0.333], [0.619, 0.111], [0.928, 0.037]]
testing: {scales: [0.5, 1, 1.5, 2], mirror: true}
