"""The CSV and the HTML page of a detection or a classification."""

from repjax.report.folder import check_free, write_classification, write_detection

__all__ = ["check_free", "write_classification", "write_detection"]
