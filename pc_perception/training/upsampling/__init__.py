"""Data, losses and tasks for PU-GAN."""
