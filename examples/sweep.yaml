# wandb sweep examples/sweep.yaml, then run the `wandb agent` line that it prints.
# Sweeps choose by val/ap, so point DATA at a folder whose `val` is held out of the training set.
program: posearena
method: bayes
metric: {name: val/ap, goal: maximize}
parameters:
  optimizer.learning_rate: {distribution: log_uniform_values, min: 0.0003, max: 0.01}
  model.init_args.offset_weight: {values: [0.25, 0.5, 1.0]}
command:
  - sh
  - -c
  - exec posearena fit "${RECIPE:-coco-small}" --model gpn --data "$DATA" --out "runs/sweep/$WANDB_RUN_ID" --wandb "$@"
  - sh
  - ${args}
