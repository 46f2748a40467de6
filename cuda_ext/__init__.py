"""Triton twins of the CPU kernels in `pc_perception.ops`. Nothing is compiled on install."""
