# Jin et al.'s two-stage model on COCO, sized for GPUs: a Faster R-CNN, and a PyraNet (Yang et al.
# 2017) that trains on its region proposals. `compare` trains both in turn, and scores them as one.
data: {dataset: coco, batch_size: 16}
models:
  detector:
    model:
      class_path: posearena.lightning_modules.FasterRCNN
      init_args: {heads: {proposal_strides: [4, 8, 16, 32, 64]}}
    trunk: {name: resnet101.a1_in1k, width: 256}
    data:
      input_size: 1056
      crop_size: 800
      augmentation: {zoom: [0.8, 1], degrees: 0, colour: 0}
    budget: {steps: 90000}
    optimizer:
      name: sgd
      learning_rate: 0.02
      weight_decay: 0.0001
      warm_up: 0.006
      decay: 0
      drops: [[0.667, 0.1], [0.889, 0.01]]
  prm:
    model:
      class_path: posearena.lightning_modules.TwoStage
      init_args: {size: [256, 256], stacks: 8, prm: true}
    trunk: {name: paper, width: 256}
    proposals: {source: detector, count: 2000, min_overlap: 0.5}
    data:
      augmentation: {zoom: [0.75, 1.25], degrees: 60, turned: 0.75}
    budget: {epochs: 50}  # Yang et al. have 250 on MPII, with a fifth as many people.
    optimizer:
      name: rmsprop
      learning_rate: 0.00025
      weight_decay: 0
      warm_up: 0.002
      decay: 0
      # A tenth at the same shares of the budget as theirs.
      drops: [[0.6, 0.1], [0.68, 0.01], [0.8, 0.001]]
variants:
  prm:
    detector: {source: detector, suppression: gaussian}
