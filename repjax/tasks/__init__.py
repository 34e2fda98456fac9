"""What users want from a method's outputs: calibrated verdicts, and metrics."""
