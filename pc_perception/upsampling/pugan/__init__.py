"""The parts of PU-GAN (Li et al., ICCV 2019) that every generator is built from.

Channels are the first axis of every tensor and points the last, which keeps narrow layers fast.
"""
