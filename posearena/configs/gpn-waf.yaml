# Nie et al.'s fine-tuning on We Are Family. Start it from a finished gpn-mpii:
#   posearena fit gpn-waf --init runs/gpn-mpii --data DIR --out runs/gpn-waf
fine_tunes: gpn-mpii
model:
  class_path: posearena.lightning_modules.GPN
  init_args:
    stacks: 8
    targets: {nudge: 7}
trunk: {name: paper, width: 256}
data:
  dataset: waf
  input_size: 384
  crop_size: 256
  batch_size: 30
  augmentation: {zoom: [0.7, 1.3], degrees: 40, turned: 1, shift: 0.156}
budget: {epochs: 30}
# The paper gives no rate for this. Here it is the one that gpn-mpii ends on.
optimizer: {name: rmsprop, learning_rate: 0.000156, weight_decay: 0, warm_up: 0.01, decay: 0}
testing: {scales: [0.7, 0.85, 1, 1.15, 1.3], mirror: true}
