"""Resamples objects and merged clouds: more points, evenly spread over the surface."""
