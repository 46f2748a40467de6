"""Data sets, augmentation, losses, loops, measures and the simulator. None of it needs ROS."""
