// The graph engine's shapes and dtypes, which the routines' tiling functions take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ae_dtypes.h"

namespace ge {

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}

    std::size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(std::size_t axis) const { return axis < dims_.size() ? dims_[axis] : 0; }
    std::vector<int64_t> GetDims() const { return dims_; }
    uint32_t SetDim(std::size_t axis, int64_t extent) {
        if (axis >= dims_.size()) return UINT32_MAX;
        dims_[axis] = extent;
        return 0;
    }
    int64_t GetShapeSize() const {
        int64_t size = !dims_.empty();
        for (int64_t extent : dims_) size *= extent;
        return size;
    }

private:
    std::vector<int64_t> dims_;
};

}  // namespace ge

namespace AscendC {
using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;
}  // namespace AscendC
