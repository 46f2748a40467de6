"""JSNet, JSIS3D, and the Segmenter that runs either."""
