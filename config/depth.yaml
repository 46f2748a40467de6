# A depth camera, indoors. docs/parameters.md lists every setting and its default.
model: jsnet-indoor
max_range: 8.0     # farther than this, depth is mostly noise
min_spacing: 0.02
