"""Flags that several commands share, and parsing."""

from collections.abc import Sequence

from absl import flags

from repjax.errors import RepjaxError, unknown

_OVERRIDE_PREFIX = "config."


def define_data(values: flags.FlagValues) -> None:
    description = "An image, a video, a folder, a .zip, .npy or .npz file, or tfds:NAME. Subfolders are classes."
    flags.DEFINE_string("data", None, description, flag_values=values)


def define_classes(values: flags.FlagValues) -> None:
    flags.DEFINE_list("normal", None, "The normal classes, separated by commas.", flag_values=values)
    flags.DEFINE_list("anomalous", None, "The anomalous classes; all others are normal.", flag_values=values)


def define_model(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model", None, "The --out folder of `repjax fit`.", flag_values=values)


def define_model_and_data(values: flags.FlagValues) -> None:
    define_model(values)
    define_data(values)


def define_scoring(values: flags.FlagValues) -> None:
    define_model_and_data(values)
    define_verdicts(values)
    flags.DEFINE_string("out", None, "A folder for the CSV table and report.html.", flag_values=values)


def define_verdicts(values: flags.FlagValues) -> None:
    description = "The share of good images that may be flagged. 0.05 unless given."
    flags.DEFINE_float("false_alarm_rate", None, description, flag_values=values)
    description = "Flags scores above this instead, as from `repjax threshold`."
    flags.DEFINE_float("threshold", None, description, flag_values=values)


def define_config(values: flags.FlagValues, default: str | None) -> None:
    description = "A preset or a .py file. Change any of its fields with --config.FIELD=VALUE."
    flags.DEFINE_string("config", default, description, flag_values=values)


def require(values: flags.FlagValues, *names: str) -> None:
    if missing := [f"--{name}" for name in names if not values[name].value]:
        raise RepjaxError(f"{' and '.join(missing)} must be given; --help describes the flags")


def overrides(values: flags.FlagValues) -> dict[str, str | None]:
    names = (name for name in values if name.startswith(_OVERRIDE_PREFIX))
    return {name.removeprefix(_OVERRIDE_PREFIX): values[name].value for name in names}


def parse(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    try:
        arguments = values.read_flags_from_files(list(arguments))
        # Which fields exist depends on the config, which checks them itself.
        for name in {argument.lstrip("-").partition("=")[0] for argument in arguments if argument.startswith("-")}:
            if "config" in values and name.startswith(_OVERRIDE_PREFIX):
                flags.DEFINE_string(name, None, "A config field.", flag_values=values)
        leftover = values(["repjax", *arguments])[1:]
    except flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", (f"--{name}" for name in values)) from None
    except (flags.Error, UnicodeDecodeError) as error:
        raise RepjaxError(str(error)) from None
    if leftover:
        raise RepjaxError(f"unexpected argument {leftover[0]!r}; flags are written --name=value")
