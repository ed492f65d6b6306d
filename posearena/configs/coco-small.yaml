# The three paradigms on equal terms, sized for a few thousand photographs and a CPU.
trunk: {name: resnet18.a1_in1k, width: 64}
data:
  dataset: coco
  input_size: 384
  crop_size: 192
  batch_size: 16
budget: {minutes: 10}
models:
  gpn:
    model: {class_path: posearena.lightning_modules.GPN}
  mspaf:
    model: {class_path: posearena.lightning_modules.MSPAF}
  mask-rcnn:
    model:
      class_path: posearena.lightning_modules.MaskRCNN
      init_args:
        keypoint_regions: 3
        heads:
          proposal_strides: [8, 16, 32]
          anchor_size: 4
          proposals: 48
          box_regions: 16
          box_width: 256
          keypoint_width: 64
          keypoint_dilations: [1, 2, 4, 1]
          keypoint_cells: 28
