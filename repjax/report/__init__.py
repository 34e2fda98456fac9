"""The CSV and the HTML page of a detection."""

from repjax.report.folder import check_free, write

__all__ = ["check_free", "write"]
