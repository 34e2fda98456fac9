"""Timed steps, beside PyTorch."""
