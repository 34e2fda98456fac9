"""From folders, zips, files and arrays to batches of pixels."""
