"""JSNet on a sparse voxel backbone, and the Segmenter that runs it."""
