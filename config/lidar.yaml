# Any LiDAR, outdoors. docs/ros.md lists every setting and its default.
model: jsnet-lidar
