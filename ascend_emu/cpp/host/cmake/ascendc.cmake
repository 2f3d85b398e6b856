# What older projects include after project(), from $ASCEND_HOME_PATH/compiler/tikcpp/ascendc_kernel_cmake.
include("${CMAKE_CURRENT_LIST_DIR}/../../../lib/cmake/ASC/ASCConfig.cmake")
enable_language(ASC)
if(NOT TARGET host_intf_pub)
    add_library(host_intf_pub INTERFACE)
endif()
