"""Simulated streets, LiDARs and depth cameras: for the demo, the tests and training."""
