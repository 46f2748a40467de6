"""Object ids that last from one cloud to the next, and velocities."""
