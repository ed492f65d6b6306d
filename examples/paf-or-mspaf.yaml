# Cao et al.'s 7x7 stages against MSPAF's inception-residual ones, on generated scenes. The two
# have the same trunk, first stage, reach, losses, decoder and steps.
#   posearena compare examples/paf-or-mspaf.yaml --out runs/paf-or-mspaf
trunk:
  name: resnet10t
  width: 48
  pretrained: false
  options: {channels: [32, 48, 96, 128], stem_width: 16}
data:
  dataset: generated
  input_size: 160
  crop_size: 96
  augmentation: {zoom: [0.85, 1.15], degrees: 10, shift: 0.2}
budget: {steps: 500}
optimizer: {learning_rate: 0.005}
models:
  paf:
    model:
      class_path: posearena.lightning_modules.PAF
      init_args: {stages: 2, layers: 5}
  mspaf:
    model:
      class_path: posearena.lightning_modules.MSPAF
      init_args: {stages: 2, blocks: 3}
