<?xml version="1.0"?>
<package format="3">
  <name>mm_control</name>
  <version>0.1.0</version>
  <description>Robot control that carries on, or stops safely, when sensors fail</description>
  <maintainer email="maintainers@example.invalid">The mm_control maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- msg/ is built as part of this package, so its dependencies are listed here too.
       Python libraries are in pyproject.toml: rosdep lacks several of them. -->
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>ament_cmake_python</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>

  <depend>std_msgs</depend>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
