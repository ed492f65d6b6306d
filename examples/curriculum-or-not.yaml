# The paper's curriculum against its last stage alone, at the same total budget, on generated
# scenes.
#   posearena data generate --format coco --out data/coco --seed 1
#   posearena data generate --format mpii --out data/mpii --train 100 --val 10 --seed 2
#   posearena data generate --format posetrack18 --out data/posetrack --train 10 --val 30 --frames 20 --seed 3
#   posearena compare examples/curriculum-or-not.yaml --out runs/curriculum \
#       --data coco=data/coco --data mpii=data/mpii --data posetrack=data/posetrack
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
