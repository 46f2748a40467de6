# Any LiDAR, outdoors. docs/parameters.md lists every setting and its default.
model: jsnet-lidar
ratio: 3  # enough to make a 64-beam scan as fine vertically as it is along its rings
