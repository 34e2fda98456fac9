#!/usr/bin/env bash
# Runs a repjax command as several processes on this machine. With GPUs, each process takes one.
#   launch/local.sh 2 fit --flagfile=launch/fe_ar_cifar10.flags --data=cifar10.zip --out=runs/cifar10
set -euo pipefail

count=${1:?usage: local.sh PROCESSES COMMAND [--flag=value ...]}
shift
python=${PYTHON:-python3}
port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')

pids=()
stop() { kill "${pids[@]}" 2>/dev/null || true; }
trap stop TERM INT
for ((index = 0; index < count; index++)); do
  JAX_LOCAL_DEVICE_IDS=$index "$python" -m repjax "$@" \
    --coordinator="127.0.0.1:$port" --processes="$count" --process_id="$index" &
  pids+=($!)
done

worst=0
for pid in "${pids[@]}"; do
  # A signal ends `wait` early, while the processes are still saving.
  while :; do
    wait "$pid" && status=0 || status=$?
    kill -0 "$pid" 2>/dev/null || break
  done
  ((status <= 1)) || stop
  ((status <= worst)) || worst=$status
done
exit "$worst"
