# Nie et al.'s full system on MPII, with five scales and refinement, and their ablations of it.
# Sized for GPUs: posearena compare nie-2017 --data MPII --out runs/nie-2017
trunk: {name: paper, width: 256}
data: {dataset: mpii, input_size: 384, crop_size: 256, batch_size: 30}
budget: {epochs: 250}
optimizer:
  name: rmsprop
  learning_rate: 0.0025
  weight_decay: 0
  warm_up: 0.002
  decay: 0
  # Halved at epochs 150, 170, 200 and 230 of 250.
  drops: [[0.6, 0.5], [0.68, 0.25], [0.8, 0.125], [0.92, 0.0625]]
models:
  gpn:
    model:
      class_path: posearena.lightning_modules.GPN
      init_args:
        stacks: 8
        targets: {nudge: 7}
    data:
      augmentation: {person_height: 0.91, zoom: [0.7, 1.3], degrees: 40, turned: 1, shift: 0.156}
    testing: {scales: [0.7, 0.85, 1, 1.15, 1.3], mirror: true, person_height: 234}
  # The paper says no more of it than that it is an hourglass network. It has prm-coco's rate.
  refiner:
    model:
      class_path: posearena.lightning_modules.TwoStage
      init_args: {size: [256, 256], stacks: 8}
    data:
      augmentation: {zoom: [0.75, 1.25], degrees: 30}
    optimizer: {learning_rate: 0.00025}
variants:
  full:
    model: gpn
    refiner: refiner
    tune: &cuts {cut: [1, 0.7, 0.5, 0.35, 0.25, 0.18]}
  no-partition:
    model: gpn
    refiner: refiner
    testing: {decoding: {partition: false}}
    tune: *cuts
  no-greedy-inference:
    model: gpn
    refiner: refiner
    testing: {decoding: {inference: none}}
    tune: *cuts
  no-refinement: {model: gpn, tune: *cuts}
  # An input of 256 pixels in place of 384 makes people two thirds as tall.
  smaller-input: {model: gpn, refiner: refiner, testing: {person_height: 156}, tune: *cuts}
  vanilla: {model: gpn, testing: {scales: [1]}, tune: *cuts}
published:
  - source: Nie et al. (2017), Table 4. AP on the 350 MPII images that they held out.
    columns: [Head, Shoulder, Elbow, Wrist, Hip, Knee, Ankle, Total]
    rows:
      full: [94.4, 90.0, 81.3, 72.1, 77.8, 72.7, 64.7, 79.0]
      no-partition: [93.2, 89.3, 79.9, 70.1, 78.8, 73.1, 65.7, 78.6]
      no-greedy-inference: [93.1, 89.1, 79.5, 68.5, 79.0, 71.4, 64.4, 77.8]
      no-refinement: [90.4, 86.8, 79.3, 69.8, 77.5, 69.3, 61.9, 76.4]
      smaller-input: [91.0, 87.1, 78.6, 70.2, 76.7, 70.5, 60.0, 76.3]
      vanilla: [90.5, 86.4, 77.1, 69.4, 72.2, 67.7, 60.2, 74.8]
