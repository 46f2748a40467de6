"""Geometry kernels: numba on the CPU, and `cuda_ext` for CUDA tensors."""
