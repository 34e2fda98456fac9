"""The one training loop: every phase of any method, with checkpoints and resuming."""

import contextlib
import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np

from repjax import hosts
from repjax.data.examples import Examples
from repjax.errors import RepjaxError
from repjax.training import checkpoints, monitor, pacing, parallel
from repjax.training.protocol import Method, State, Variables
from repjax.training.state import initial_state, initial_variables, prepared, sharded_batches

_log = logging.getLogger(__name__)

# The older one stands in, should the newer be damaged.
_KEPT_CHECKPOINTS = 2
# The host runs ahead of the device, and every step that waits its turn holds a batch.
_QUEUED_BYTES = 2**26


@dataclasses.dataclass(frozen=True)
class Job:
    method: Method
    examples: Examples
    batch_size: int
    seed: int = 0
    max_steps: int | None = None  # caps each phase
    folder: Path | None = None  # for checkpoints and metrics
    sweep_batch_size: int | None = None  # by default, `batch_size`

    @property
    def lengths(self) -> list[int]:
        return [min(phase.steps, self.max_steps or phase.steps) for phase in self.method.phases]


def train(job: Job) -> Variables:
    """Continues from the checkpoint in `job.folder`, if any, to the result that an unbroken run would reach."""
    parallel.check_batch_size(job.batch_size)
    saved = _load(job)
    variables = saved["variables"] if saved else job.method.load_pretrained(initial_variables(job.method, job.seed))
    for index in range(len(saved["steps"]) - 1 if saved else 0, len(job.lengths)):
        phase = job.method.phases[index]
        if not saved:
            variables = prepared(phase, variables, job.examples, job.sweep_batch_size or job.batch_size)
            if phase.prepare:  # On an accelerator, processes may round differently.
                variables = hosts.from_leader(functools.partial(jax.device_get, variables))
        if not any(job.lengths[index:]):
            # No checkpoint follows the last step, so a higher cap on the steps can go on from there.
            continue
        state = initial_state(phase, variables, (job.seed, index))
        if saved:
            optimizer_states = jax.tree.unflatten(jax.tree.structure(state.optimizer_states), saved["optimizer_leaves"])
            state = parallel.replicate(state._replace(step=saved["steps"][-1], optimizer_states=optimizer_states))
        elif not job.lengths[index]:
            _save(job, index, state)
        variables, saved = _run_phase(job, index, state).variables, None
    return variables


def _run_phase(job: Job, index: int, state: State) -> State:
    phase, done = job.method.phases[index], int(state.step)
    steps = range(done + 1, job.lengths[index] + 1)
    if not steps:
        return state
    batches = sharded_batches(job.examples, job.batch_size, (job.seed, index), done)
    train_step = parallel.compile_step(phase)
    pace, log_folder = pacing.Pace(done), job.folder / "metrics" if job.folder and hosts.leads() else None
    with (
        pacing.holding_signals(pace) if job.folder else contextlib.nullcontext(),
        monitor.watch(phase.name, steps, sum(job.lengths[:index]), log_folder) as progress,
    ):
        for step, batch in zip(steps, batches, strict=False):
            state, metrics = train_step(state, batch)
            progress.dispatched(step, metrics)
            progress.wait(all_but=max(_QUEUED_BYTES // sum(leaf.nbytes for leaf in jax.tree.leaves(batch)), 2))
            if (job.folder and pace.is_due(step, progress.wait)) or step == steps[-1]:
                progress.wait()
                with pace.saving():
                    _save(job, index, state)
                if pace.stops:
                    _log.warning("saved step %d of phase %s; the same command resumes there", step, phase.name)
                    break
    return state


def _save(job: Job, index: int, state: State) -> None:
    """A diverged state stops the run instead, so that the last good checkpoint stays."""
    state = jax.device_get(state)
    learnt = state.variables["params"], state.variables.get("batch_stats"), state.optimizer_states
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(learnt)):
        raise monitor.diverged(job.method.phases[index].name, int(state.step))
    if job.folder:
        steps = np.array([*job.lengths[:index], state.step], np.int32)
        tree = {
            "steps": steps,
            "variables": state.variables,
            "optimizer_leaves": jax.tree.leaves(state.optimizer_states),
        }
        # Adding the phase's position keeps the numbers rising through a phase without steps.
        checkpoints.save(job.folder / "checkpoints", int(steps.sum()) + index, tree, _KEPT_CHECKPOINTS)


def _load(job: Job) -> dict[str, Any] | None:
    if not job.folder or (number := checkpoints.newest(job.folder / "checkpoints")) is None:
        return None
    saved = checkpoints.load(job.folder / "checkpoints", number)
    *finished, current = steps = saved["steps"].tolist()
    if finished != job.lengths[: len(finished)] or current > job.lengths[len(finished)]:
        raise RepjaxError(
            f"{job.folder} has trained for {steps} steps, which cannot lead to {job.lengths}; "
            "pass its earlier --max_steps, or another --out"
        )
    _log.info("resuming at step %d of phase %s", current, job.method.phases[len(finished)].name)
    return saved
