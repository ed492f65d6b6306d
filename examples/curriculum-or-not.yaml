# The paper's curriculum against its last stage alone, at the same total budget, on generated
# scenes. docs/curriculum.md has the commands.
model: {class_path: posearena.lightning_modules.MSPAF}
trunk:
  name: resnet10t
  width: 48
  pretrained: false
  options: {channels: [32, 48, 96, 128], stem_width: 16}
data:
  input_size: 160
  crop_size: 96
  augmentation: {zoom: [0.85, 1.15], degrees: 10, shift: 0.2}
optimizer: {learning_rate: 0.005}
budget: {steps: 900}
models:
  curriculum:
    stages:
      - {name: coco, datasets: {coco: 1}, budget: {steps: 2}}
      - name: posetrack
        relabel: {dataset: mpii, joints: [nose]}
        datasets: {posetrack: 1, mpii: 1}
        budget: {steps: 1}
  last-stage-alone:
    stages:
      - {name: posetrack, datasets: {posetrack: 1, mpii: 1}, budget: {steps: 1}}
