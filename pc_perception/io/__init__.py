"""One reader per format: PointCloud2 bytes, files and data sets."""
