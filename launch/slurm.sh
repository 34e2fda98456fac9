#!/usr/bin/env bash
# Runs a repjax command with one process on each node, which takes all of that node's GPUs.
#   sbatch --nodes=4 --gpus-per-node=8 launch/slurm.sh fit --platform=gpu \
#     --flagfile=launch/fe_ar_cifar10.flags --data=cifar10.zip --out=runs/cifar10
# A pre-empted job saves on SIGTERM, and resumes once Slurm has requeued it.
#SBATCH --job-name=repjax
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
coordinator=${nodes%%$'\n'*}:$((20000 + SLURM_JOB_ID % 10000))

# shellcheck disable=SC2016  # Each task has its own number.
exec srun --kill-on-bad-exit bash -c 'exec "$@" --process_id="$SLURM_PROCID"' task \
  "${PYTHON:-python3}" -m repjax "$@" --coordinator="$coordinator" --processes="$SLURM_NTASKS"
