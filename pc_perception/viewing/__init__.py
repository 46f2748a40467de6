"""Pictures of clouds, in a window or a file."""
