#!/usr/bin/env bash
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8 --requeue
# One task for each GPU. A requeued job goes on from its last saved state.
srun posearena fit mspaf-curriculum --out runs/curriculum \
  --data coco=data/coco --data mpii=data/mpii --data posetrack=data/posetrack \
  --devices "$SLURM_NTASKS_PER_NODE" --trainer.num_nodes "$SLURM_NNODES"
