#!/usr/bin/env bash
# Run a spec on the nodes of a Slurm job. The arguments are those of `trifact run`:
#
#   sbatch --nodes=4 --cpus-per-task=16 --mem=16G --time=4:00:00 deploy/trifact.sbatch SPEC
#
# Shortly before its time limit, the job stores what it has and goes back into the queue.
#
#SBATCH --job-name=trifact
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append
#SBATCH --no-kill
set -euo pipefail

unset TRIFACT_SERVER TRIFACT_CPUS
TRIFACT_RAY_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
# Jobs that share a node get different ports, below those that the kernel hands out.
TRIFACT_RAY_ADDRESS=${TRIFACT_HEAD_HOST:-$(hostname)}:$((20000 + SLURM_JOB_ID % 10000))
export TRIFACT_RAY_TOKEN TRIFACT_RAY_ADDRESS

is_out_of_time=false
trap 'is_out_of_time=true' USR1

trifact head "$TRIFACT_RAY_ADDRESS" --cpus 0 &
head=$!
# Each node reads what it was granted. One that fails leaves the others running.
srun --whole --no-kill --kill-on-bad-exit=0 --wait=0 --disable-status trifact join &
nodes=$!
trifact run "$@" &
run=$!

is_alive() { kill -0 "$1" 2>/dev/null; }
while ! $is_out_of_time && is_alive $run && is_alive $head && is_alive $nodes; do
  sleep 1
done

# The run stops first, so that it stores its last results.
status=0
kill $run 2>/dev/null || true
wait $run || status=$?
# A stopped srun would kill the nodes outright, and leave their temporary files.
scancel --quiet --signal=TERM "$SLURM_JOB_ID" || true
for _ in {1..15}; do
  if is_alive $nodes; then sleep 1; fi
done
kill $nodes $head 2>/dev/null || true
wait || true

if ((status != 0)) && $is_out_of_time; then
  if ((${SLURM_RESTART_COUNT:-0} < ${TRIFACT_MAX_REQUEUES:-20})); then
    echo "Out of time: the job goes back into the queue, and will carry on" >&2
    scontrol requeue "$SLURM_JOB_ID" && exit
  fi
  echo "Out of time: submit the same command to carry on" >&2
fi
exit $status
