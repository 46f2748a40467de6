"""The CUDA twins of `pc_perception.ops`, file by file: torch where it can, and Triton elsewhere.

Nothing is compiled on install.
"""
