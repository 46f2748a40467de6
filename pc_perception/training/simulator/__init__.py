"""Simulated streets, seen by simulated LiDARs: for the demo, the tests and training."""
