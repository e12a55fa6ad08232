cmake_minimum_required(VERSION 3.20)
project(mm_msgs C CXX)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)
find_package(service_msgs REQUIRED)

# The ROS wheels export include folders of the machine that built them, and CMake refuses a
# target whose folders do not exist.
foreach(package builtin_interfaces service_msgs std_msgs)
  set(target ${package}::${package}__rosidl_generator_py)
  get_property(folders TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  list(FILTER folders EXCLUDE REGEX "^/opt/python/")
  set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${folders}")
endforeach()

# rosidl names a type after its file's folder, and reads "BASE:PATH" as PATH under BASE.
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH checkout)
file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${checkout}" *.msg)
list(TRANSFORM messages PREPEND "${checkout}:")
file(GLOB services CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" srv/*.srv)

# From lib/ and from lib/pythonX.Y/site-packages/mm_msgs/, both to lib/.
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/../../..")

rosidl_generate_interfaces(${PROJECT_NAME} ${messages} ${services} DEPENDENCIES std_msgs)

# ROS opens a middleware's type support by bare file name, which fails in a venv whose lib/ is not
# on LD_LIBRARY_PATH. A library that is already loaded is found by that name, so link them in.
set(dispatcher ${PROJECT_NAME}__rosidl_typesupport_c)
foreach(kind fastrtps introspection)
  set(support ${PROJECT_NAME}__rosidl_typesupport_${kind}_c)
  if(TARGET ${support})
    add_dependencies(${dispatcher} ${support})
    target_link_options(${dispatcher} PRIVATE
      "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:${support}>,--pop-state")
  endif()
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
