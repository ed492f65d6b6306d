# compare-coco's networks and sizes. Mask R-CNN has the width of torchvision's, its peer.
trunk: {name: resnet50.a1_in1k, width: 128}
data:
  input_size: 640
  crop_size: 384
  batch_size: 32
budget: {minutes: 1}
optimizer: {learning_rate: 0.003}
models:
  gpn:
    model:
      class_path: posearena.lightning_modules.GPN
      init_args: {stacks: 4}
  mspaf:
    model:
      class_path: posearena.lightning_modules.MSPAF
      init_args: {stages: 6, blocks: 3}
  mask-rcnn:
    model:
      class_path: posearena.lightning_modules.MaskRCNN
      init_args: {heads: {dense: true}}
    trunk: {width: 256}
  two-stage:
    model:
      class_path: posearena.lightning_modules.TwoStage
      init_args: {stacks: 2, prm: true}
