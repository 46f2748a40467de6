"""What `run` and `convert` do. None of it needs ROS."""
