# The plugin against GPN, on the demo's terms and generated scenes.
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
budget: {minutes: 1.5}
optimizer: {learning_rate: 0.005}
models:
  centre-point:
    model:
      class_path: centre_point.CentrePoint
      init_args: {joint_weight: 2}
  gpn:
    model: {class_path: posearena.lightning_modules.GPN}
