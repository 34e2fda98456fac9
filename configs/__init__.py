"""Presets, installed as `repjax.configs`. Each file defines `get_config()`."""
