"""The flags that choose a platform, and that join several processes into one job."""

import logging
import os
import sys

from absl import flags

from repjax.errors import RepjaxError, one_line

_AUTOMATIC = "auto"


def define(values: flags.FlagValues) -> None:
    description = "Stops with an error unless the devices are of this kind. By default, the best that JAX finds."
    flags.DEFINE_enum("platform", None, ["cpu", "gpu", "tpu"], description, flag_values=values)
    description = f"For several processes: the first one's HOST:PORT, or {_AUTOMATIC} to ask the cluster."
    flags.DEFINE_string("coordinator", None, description, flag_values=values)
    flags.DEFINE_integer("processes", None, "How many there are.", lower_bound=1, flag_values=values)
    flags.DEFINE_integer("process_id", None, "Which this one is, from 0.", lower_bound=0, flag_values=values)


def start(values: flags.FlagValues) -> None:
    _check(values)
    if not (values.platform or values.coordinator or os.environ.get("JAX_PLATFORMS")):
        return
    import jax

    if values.platform == "cpu":
        jax.config.update("jax_platforms", "cpu")
    if values.coordinator:
        _join(values)
    try:
        found = jax.default_backend()
    except (RuntimeError, AssertionError) as error:
        raise RepjaxError(f"JAX finds none of the devices that JAX_PLATFORMS asks for: {one_line(error)}") from error
    if values.platform not in (None, found):
        package = {"gpu": "'.[cuda12]'", "tpu": "'jax[tpu]'"}[values.platform]
        raise RepjaxError(f"--platform={values.platform}, but JAX finds only {found}; it takes a driver, and {package}")
    if values.coordinator:
        _divide_output(leads=jax.process_index() == 0)


def is_one_of_several() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()


def _check(values: flags.FlagValues) -> None:
    counts = values.processes, values.process_id
    if values.coordinator in (None, _AUTOMATIC):
        if counts != (None, None):
            raise RepjaxError("--processes and --process_id go with --coordinator=HOST:PORT")
    elif None in counts or values.process_id >= values.processes or not values.coordinator.rpartition(":")[2].isdigit():
        raise RepjaxError("--coordinator=HOST:PORT takes --processes=N, and a --process_id from 0 to N − 1")


def _join(values: flags.FlagValues) -> None:
    import jax

    # Its handler would swallow SIGTERM. The loop has its own.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        if values.coordinator == _AUTOMATIC:
            jax.distributed.initialize()
        else:
            is_local = values.coordinator.startswith(("127.", "localhost:"))
            jax.distributed.initialize(
                values.coordinator,
                values.processes,
                values.process_id,
                cluster_detection_method="deactivate",
                coordinator_bind_address=values.coordinator if is_local else None,
            )
    except (RuntimeError, ValueError) as error:
        raise RepjaxError(f"cannot join the other processes: {one_line(error)}") from error


def _divide_output(*, leads: bool) -> None:
    """Only the leader prints results and progress. Gloo's greetings would land among the results."""
    results = os.dup(1) if leads else os.open(os.devnull, os.O_WRONLY)
    os.dup2(2, 1)
    sys.stdout = os.fdopen(results, "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    if not leads:
        logging.getLogger("repjax").setLevel(logging.ERROR)
        os.environ["TQDM_DISABLE"] = "1"
