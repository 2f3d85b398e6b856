# cmake -S . -B build -DCMAKE_PREFIX_PATH=$(ascend-emu cc --cmake-dir) && cmake --build build && build/row_softmax
cmake_minimum_required(VERSION 3.16)
set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING "dav-2201 or dav-3510")
find_package(ASC REQUIRED)
project(row_softmax LANGUAGES ASC CXX)

add_library(softmax_kernel STATIC softmax.asc)

add_executable(row_softmax main.cpp)
target_include_directories(row_softmax PRIVATE $ENV{ASCEND_HOME_PATH}/include)
target_link_libraries(row_softmax PRIVATE softmax_kernel ascendcl tiling_api platform)
