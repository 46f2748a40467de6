"""Densifies what was seen from one viewpoint, by filling the gaps between its rays."""
