# find_package(tikicpulib), for CPU-debug builds. Their kernels are in C++ files, so `ascend-emu cc` compiles those.
include("${CMAKE_CURRENT_LIST_DIR}/../../../../lib/cmake/ASC/ASCConfig.cmake")
string(REPLACE "<CMAKE_CXX_COMPILER>" "\"${ASC_HOME}/bin/bisheng\"" CMAKE_CXX_COMPILE_OBJECT "${CMAKE_CXX_COMPILE_OBJECT}")

foreach(chip ${SOC_VERSION} Ascend910B1 Ascend910B2 Ascend910B3 Ascend910B4 Ascend310P1 Ascend310P3 Ascend310B1 Ascend950PR_9599)
    string(REPLACE Ascend ascend lower "${chip}")
    foreach(name ${chip} ${lower})
        if(NOT TARGET tikicpulib::${name})
            add_library(tikicpulib::${name} INTERFACE IMPORTED GLOBAL)
            target_compile_options(tikicpulib::${name} INTERFACE "--npu-soc=${name}" --run-mode=cpu -D__CCE_KT_TEST__)
        endif()
    endforeach()
endforeach()
