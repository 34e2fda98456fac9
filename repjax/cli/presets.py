"""List the presets, or with --config the fields of one."""

from absl import flags

from repjax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_config(values, default=None)


def run(values: flags.FlagValues) -> int:
    from repjax import presets

    if overrides := options.overrides(values):
        options.require(values, "config")
    if values.config:
        for name, value in presets.fields(presets.resolve(values.config, overrides).model_dump()):
            print(f"--config.{name}={value}")
    else:
        for name, summary in presets.summaries().items():
            print(f"{name:<24}{summary}")
    return 0
