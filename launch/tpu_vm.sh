#!/usr/bin/env bash
# Runs a repjax command on every worker of a TPU slice. Each must have repjax, 'jax[tpu]' and the data.
#   launch/tpu_vm.sh my-slice europe-west4-a fit \
#     --flagfile=launch/fe_ar_cifar10.flags --data=tfds:cifar10 --out=/mnt/shared/cifar10
# Put --out on a disk that all workers mount and that outlives them: any of them may be the one that writes.
set -euo pipefail

usage="usage: tpu_vm.sh NAME ZONE COMMAND [--flag=value ...]"
name=${1:?$usage}
zone=${2:?$usage}
shift 2

# The workers do not have this machine's flagfiles.
arguments=()
for argument in "$@"; do
  if [[ $argument == --flagfile=* ]]; then
    lines=$(grep -Ev '^\s*(#|//|$)' "${argument#--flagfile=}")
    mapfile -t -O "${#arguments[@]}" arguments <<<"$lines"
  else
    arguments+=("$argument")
  fi
done

command=$(printf '%q ' python3 -m repjax "${arguments[@]}" --platform=tpu --coordinator=auto)
exec gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --worker=all --command="$command"
