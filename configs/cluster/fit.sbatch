#!/bin/bash
# A fit on SLURM that outlives its time limit and preemption. From the activated environment:
#   sbatch configs/cluster/fit.sbatch --config CONFIG --config configs/cluster/multi_gpu.yaml
# Its arguments go to poset-sol fit. Checkpoints go to runs/<job id> unless RUN_FOLDER is set.
#SBATCH --job-name=poset-sol
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# SLURM requeues a preempted job by itself, but not one that runs out of time.
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1

# A requeued job keeps its id, and so finds its own last.ckpt. A new job starts afresh.
srun --kill-on-bad-exit poset-sol fit "$@" \
    --trainer.num_nodes "$SLURM_JOB_NUM_NODES" --trainer.devices "$SLURM_NTASKS_PER_NODE" \
    --trainer.default_root_dir "${RUN_FOLDER:-runs/$SLURM_JOB_ID}" --ckpt_path last &

# bash runs a trap only between commands, or during a wait, which then ends early.
wait $! || wait $!
