"""The CSV and the HTML page of a detection or a classification."""

from repjax.report.folder import free_folder, write_classification, write_detection

__all__ = ["free_folder", "write_classification", "write_detection"]
