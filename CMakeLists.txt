# colcon builds this file directly; pip builds it through setup.py, with PIP_BUILD set.
cmake_minimum_required(VERSION 3.20)
project(mm_control)

option(PIP_BUILD "Leave the Python packages and the mm command to pip" OFF)

# The active venv has the dependencies, so `mm` must run under its Python.
if(NOT Python3_EXECUTABLE AND DEFINED ENV{VIRTUAL_ENV})
  set(Python3_EXECUTABLE "$ENV{VIRTUAL_ENV}/bin/python3" CACHE FILEPATH "The Python that runs mm")
endif()

find_package(ament_cmake REQUIRED)
ament_get_python_install_dir(python_dir)

# A CMake project holds one ament package, and colcon does not look for one inside another. So
# mm_msgs is configured apart and installed into this package's prefix.
include(ExternalProject)
ExternalProject_Add(mm_msgs
  SOURCE_DIR "${PROJECT_SOURCE_DIR}/msg"
  BUILD_ALWAYS TRUE
  CMAKE_ARGS
    -DBUILD_TESTING=OFF
    "-DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}"
    "-DCMAKE_INSTALL_PREFIX=${CMAKE_INSTALL_PREFIX}"
    "-DPYTHON_INSTALL_DIR=${python_dir}"
    "-DPython3_EXECUTABLE=${Python3_EXECUTABLE}")

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

if(NOT PIP_BUILD)
  ament_python_install_package(mm_control)
  ament_python_install_package(mm_perception)
  ament_python_install_package(mm_sim)

  configure_file(scripts/mm.in mm @ONLY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/mm" DESTINATION bin)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/mm" DESTINATION lib/${PROJECT_NAME})  # for `ros2 run`
endif()

ament_package()
