// Ranges for the vendor's profiler. They are accepted and dropped: `ascend-emu profile` reports every launch.
#pragma once

#include "acl/acl.h"

#define ACL_PROF_EVENT_ATTR_VERSION 0x0100
#define ACL_PROF_MESSAGE_TYPE_TENSOR_INFO 0
#define ACL_PROF_TENSOR_DATA_SHAPE_LEN 8

typedef struct {
    uint32_t type, format, dataType, shapeDim, shape[ACL_PROF_TENSOR_DATA_SHAPE_LEN];
} aclprofTensor;

typedef struct {
    uint64_t opNameId, opTypeId;
    uint32_t resv, tensorNum, kernelType, blockNums;
    void* stream;
    aclprofTensor* tensors;
} aclprofTensorInfo;

typedef struct {
    uint16_t version, size;
    uint32_t messageType;
    union {
        aclprofTensorInfo* tensorInfo;
    } message;
} aclprofEventAttributes;

static inline uint64_t aclprofStr2Id(const char* text) {
    uint64_t id = 0;
    while (*text) id = id * 131 + *text++;
    return id;
}
static inline aclError aclprofRangePushEx(aclprofEventAttributes*) { return ACL_SUCCESS; }
static inline aclError aclprofRangePop(void) { return ACL_SUCCESS; }
