// The bounded string functions that the vendor's host code uses.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <string.h>

#ifndef EOK
#define EOK 0
#endif
typedef int errno_t;

static inline errno_t memcpy_s(void* dst, size_t dstMax, const void* src, size_t count) {
    if (!dst || !src) return EINVAL;
    if (count > dstMax) return ERANGE;
    memcpy(dst, src, count);
    return EOK;
}

static inline errno_t memmove_s(void* dst, size_t dstMax, const void* src, size_t count) {
    if (!dst || !src) return EINVAL;
    if (count > dstMax) return ERANGE;
    memmove(dst, src, count);
    return EOK;
}

static inline errno_t memset_s(void* dst, size_t dstMax, int value, size_t count) {
    if (!dst) return EINVAL;
    memset(dst, value, count < dstMax ? count : dstMax);
    return count > dstMax ? ERANGE : EOK;
}

static inline errno_t strcpy_s(char* dst, size_t dstMax, const char* src) {
    return memcpy_s(dst, dstMax, src, src ? strlen(src) + 1 : 0);
}

static inline errno_t strcat_s(char* dst, size_t dstMax, const char* src) {
    return dst && strlen(dst) < dstMax ? strcpy_s(dst + strlen(dst), dstMax - strlen(dst), src) : EINVAL;
}

#define sprintf_s snprintf
#define vsprintf_s vsnprintf
#define vsnprintf_s(dst, dstMax, count, ...) vsnprintf(dst, (count) < (dstMax) ? (count) + 1 : (dstMax), __VA_ARGS__)
#define snprintf_s(dst, dstMax, count, ...) snprintf(dst, (count) < (dstMax) ? (count) + 1 : (dstMax), __VA_ARGS__)
