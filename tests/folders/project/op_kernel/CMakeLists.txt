npu_op_kernel_sources(ascendc_kernels OP_TYPE Affine KERNEL_DIR moved KERNEL_FILE elsewhere.cpp)
# npu_op_kernel_options(ascendc_kernels ALL OPTIONS --cce-auto-sync=off)
npu_op_kernel_options(ascendc_kernels Affine OPTIONS --cce-auto-sync=off -DOFFSET=100)
