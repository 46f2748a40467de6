<?xml version="1.0"?>
<package format="3">
  <name>pc_perception</name>
  <version>0.1.0</version>
  <description>Densifies point clouds and gives every point a class and an object id, on a CPU.</description>
  <maintainer email="maintainers@users.noreply.pcperception.example">pc_perception maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- torch, numba and the other Python libraries come from pip: see setup.py. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>pc_perception_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
