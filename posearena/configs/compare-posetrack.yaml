# Every paradigm on one trunk, through Jin et al.'s curriculum: COCO, and then PoseTrack mixed with
# MPII, whose noses each model labels for itself. Sized for GPUs. They found top-down behind here.
trunk: {name: resnet50.a1_in1k, width: 128}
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
models:
  gpn:
    model:
      class_path: posearena.lightning_modules.GPN
      init_args: {stacks: 4}
  paf:
    model: {class_path: posearena.lightning_modules.PAF}
  mspaf:
    model:
      class_path: posearena.lightning_modules.MSPAF
      init_args: {stages: 6, blocks: 3}
  mask-rcnn:
    model:
      class_path: posearena.lightning_modules.MaskRCNN
      init_args: {heads: {dense: true}}
  one-stage:
    model: {class_path: posearena.lightning_modules.OneStage}
  top-down:
    model:
      class_path: posearena.lightning_modules.TopDown
      init_args: {size: [288, 384]}
  detector:
    model: {class_path: posearena.lightning_modules.FasterRCNN}
    stages: [{name: posetrack, relabel: null}]  # It knows no joints.
  two-stage:
    model:
      class_path: posearena.lightning_modules.TwoStage
      init_args: {stacks: 2, prm: true}
    proposals: {source: detector}
    data:
      augmentation: {zoom: [0.75, 1.25]}  # Of a person's box, not of the image.
variants:
  two-stage:
    detector: {source: detector, suppression: gaussian}
