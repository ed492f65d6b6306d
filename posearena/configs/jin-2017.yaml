# Jin et al.'s full system: MSPAF through their curriculum, three detectors with Soft-NMS, and the
# multicut between the box filter and Refine. Sized for GPUs:
#   posearena compare jin-2017 --data coco=DIR --data mpii=DIR --data posetrack=DIR --out runs/jin-2017
models:
  mspaf:
    model:
      class_path: posearena.lightning_modules.MSPAF
      init_args: {stages: 6, blocks: 3}
    trunk: {name: paper, width: 128}
    data:
      input_size: 640
      crop_size: 384
      batch_size: 32
      augmentation: {zoom: [0.5, 1.5], degrees: 40}
    optimizer: {learning_rate: 0.0025}
    stages:
      - name: coco
        datasets: {coco: 1}
        budget: {steps: 120000}
      - name: posetrack
        relabel: {dataset: mpii, joints: [nose]}
        datasets: {posetrack: 1, mpii: 1}
        budget: {steps: 40000}
        optimizer: {learning_rate: 0.001}
  resnet-101: &detector
    model:
      class_path: posearena.lightning_modules.FasterRCNN
      init_args: {heads: {proposal_strides: [4, 8, 16, 32, 64]}}
    trunk: {name: resnet101.a1_in1k, width: 256}
    data:
      dataset: coco
      input_size: 1056
      crop_size: 800
      batch_size: 16
      augmentation: {zoom: [0.8, 1], degrees: 0, colour: 0}
    budget: {steps: 90000}
    optimizer:
      name: sgd
      learning_rate: 0.02
      weight_decay: 0.0001
      warm_up: 0.006
      decay: 0
      drops: [[0.667, 0.1], [0.889, 0.01]]
  resnet-152:
    <<: *detector
    trunk: {name: resnet152.a1_in1k, width: 256}
  # The paper's third has no pyramid. This one has, and differs in its anchors.
  resnet-152-again:
    <<: *detector
    trunk: {name: resnet152.a1_in1k, width: 256}
    model:
      class_path: posearena.lightning_modules.FasterRCNN
      init_args: {heads: {proposal_strides: [4, 8, 16, 32, 64], anchor_size: 7}}
# The paper's tracker moves no joint, so only the last of these smooths.
variants:
  no-boxes: {model: mspaf, tracker: {smooth: false}}
  no-refine:
    model: mspaf
    detector: &ensemble {source: [resnet-101, resnet-152, resnet-152-again], suppression: gaussian}
    tracker: {refine: false, smooth: false}
  full: {model: mspaf, detector: *ensemble, tracker: {smooth: false}}
  smoothed: {model: mspaf, detector: *ensemble}
published:
  - source: Jin et al. (2017), Table 7. AP on the PoseTrack 2017 validation set.
    columns: [Head, Shoulder, Elbow, Wrist, Hip, Knee, Ankle, Total]
    rows:
      full: [79.1, 77.3, 69.9, 58.3, 66.2, 63.5, 54.9, 67.8]
  - source: Jin et al. (2017), Table 1. Tracking on that set.
    columns:
      [MOTA Head, MOTA Shoulder, MOTA Elbow, MOTA Wrist, MOTA Hip, MOTA Knee, MOTA Ankle,
       MOTA Total, MOTP, Precision, Recall]
    rows:
      full + multicut: [71.5, 70.3, 56.3, 45.1, 55.5, 50.8, 37.5, 56.4, 61.9, 86.8, 68.0]
