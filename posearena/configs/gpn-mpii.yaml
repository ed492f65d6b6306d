# Nie et al.'s Generative Partition Network on MPII, sized for GPUs. nie-2017 adds the
# single-person network that refines its poses.
model:
  class_path: posearena.lightning_modules.GPN
  init_args:
    stacks: 8
    targets: {nudge: 7}
trunk: {name: paper, width: 256}
data:
  dataset: mpii
  input_size: 384
  crop_size: 256
  batch_size: 30
  augmentation: {person_height: 0.91, zoom: [0.7, 1.3], degrees: 40, turned: 1, shift: 0.156}
budget: {epochs: 250}
optimizer:
  name: rmsprop
  learning_rate: 0.0025
  weight_decay: 0
  warm_up: 0.002
  decay: 0
  # Halved at epochs 150, 170, 200 and 230 of 250.
  drops: [[0.6, 0.5], [0.68, 0.25], [0.8, 0.125], [0.92, 0.0625]]
testing: {scales: [0.7, 0.85, 1, 1.15, 1.3], mirror: true, person_height: 234}
