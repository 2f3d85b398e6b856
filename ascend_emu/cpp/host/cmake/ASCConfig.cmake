# find_package(ASC) makes ASC a language whose compiler is `ascend-emu cc`. Its folder is laid out as the vendor's toolkit.
include_guard(DIRECTORY)

get_filename_component(ASC_HOME "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
set(ENV{ASCEND_HOME_PATH} "${ASC_HOME}")
set(ASCEND_CANN_PACKAGE_PATH "${ASC_HOME}")

# A target that the system's compiler builds or links needs the host's headers and the runtime too.
include_directories(SYSTEM "${ASC_HOME}/include")
link_directories("${ASC_HOME}/lib64")
link_libraries(ascendcl stdc++ m pthread)

# A library of kernels, whatever the suffix of their files. Its users can include aclrtlaunch_<kernel>.h.
function(ascendc_library target type)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE ASC)
    add_library(${target} ${type} ${ARGN})
    set(launchers "${CMAKE_BINARY_DIR}/include/${target}")
    file(MAKE_DIRECTORY "${launchers}")
    target_include_directories(${target} INTERFACE "${launchers}")
    target_compile_definitions(${target} PRIVATE "GEN_ACLRT=${launchers}")
    if(SOC_VERSION)
        target_compile_options(${target} PRIVATE "--npu-soc=${SOC_VERSION}")
    endif()
endfunction()

function(ascendc_compile_definitions)
    target_compile_definitions(${ARGV})
endfunction()

function(ascendc_compile_options)
    list(REMOVE_ITEM ARGV -forward-options-to-host-compiler)
    target_compile_options(${ARGV})
endfunction()

function(ascendc_include_directories)
    target_include_directories(${ARGV})
endfunction()
