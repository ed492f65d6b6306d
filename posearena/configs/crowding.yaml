# How the paradigms' accuracy and latency move with the crowd: generated scenes of 1 to 20 people.
trunk:
  name: resnet10t
  width: 48
  pretrained: false
  options: {channels: [32, 48, 96, 128], stem_width: 16}
data:
  dataset: generated
  scenes:
    train: 600
    val: 300
    size: [480, 360]
    people: [1, 20]
    height: [0.22, 0.36]
    overlap: 0.3
  input_size: 384
  crop_size: 96
  batch_size: 16
  curve_images: 20
  augmentation: {zoom: [0.85, 1.15], degrees: 10, shift: 0.2}
budget: {steps: 1500}
optimizer: {learning_rate: 0.005}
models:
  gpn:
    model: {class_path: posearena.lightning_modules.GPN}
  mspaf:
    model: {class_path: posearena.lightning_modules.MSPAF}
  mask-rcnn:
    model:
      class_path: posearena.lightning_modules.MaskRCNN
      init_args:
        keypoint_regions: 2
        heads:
          proposal_strides: [16]
          anchor_size: 3.5
          proposals: 128
          box_regions: 12
          box_width: 128
          keypoint_width: 48
          keypoint_dilations: [1, 2, 4]
          keypoint_cells: 28
