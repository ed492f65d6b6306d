# Jin et al.'s curriculum: train on COCO, label MPII's noses with that model, and fine-tune on
# PoseTrack mixed with MPII. The paper gives no schedule; this one is sized for GPUs.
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
