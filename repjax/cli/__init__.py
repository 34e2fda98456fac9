"""One file per command, each with `define(flag_values)` and `run(flag_values) -> exit status`."""
