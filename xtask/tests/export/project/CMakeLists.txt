cmake_minimum_required(VERSION 3.16)
project(platforms C)

find_package(OpenCL 1.2 REQUIRED)

add_library(count SHARED count.c)
target_link_libraries(count PRIVATE OpenCL::OpenCL)
add_executable(platforms main.c count.c)
target_link_libraries(platforms PRIVATE OpenCL::OpenCL)
install(TARGETS count platforms)

# A finder of the project's own, which knows only OPENCL_ROOT.
find_path(OWN_HEADERS CL/cl.h HINTS ${OPENCL_ROOT} PATH_SUFFIXES include NO_CACHE REQUIRED)
find_library(OWN_LIBRARY OpenCL HINTS ${OPENCL_ROOT} PATH_SUFFIXES lib NO_CACHE REQUIRED)
add_executable(own_finder main.c count.c)
target_include_directories(own_finder PRIVATE ${OWN_HEADERS})
target_link_libraries(own_finder PRIVATE ${OWN_LIBRARY})
install(TARGETS own_finder)
