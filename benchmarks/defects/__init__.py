"""The default detector: how its settings were chosen, and how it compares with anomalib."""
