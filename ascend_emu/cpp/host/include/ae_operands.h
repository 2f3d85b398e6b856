// Shapes, tensors and attributes, as an operator's host code sees them.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "ae_graph.h"

namespace gert {

struct Shape {
    static constexpr std::size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() {}
    Shape(const std::initializer_list<int64_t>& extents) {
        for (int64_t each : extents) AppendDim(each);
    }

    std::size_t GetDimNum() const { return rank_; }
    bool IsScalar() const { return rank_ == 0; }
    int64_t GetDim(std::size_t axis) const { return axis < kMaxDimNum ? extents_[axis] : kInvalidDimValue; }
    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (std::size_t axis = 0; axis < rank_; ++axis) {
            if (ge::MulOverflow(size, extents_[axis], size)) return kInvalidDimValue;
        }
        return size;
    }
    const int64_t& operator[](std::size_t axis) const { return extents_[axis]; }
    int64_t& operator[](std::size_t axis) { return extents_[axis]; }
    bool operator==(const Shape& other) const {
        return std::equal(extents_, extents_ + rank_, other.extents_, other.extents_ + other.rank_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

    void SetScalar() { rank_ = 0; }
    void SetDimNum(std::size_t rank) { rank_ = rank; }
    // As in the vendor's, setting the axis after the last does not add it.
    void SetDim(std::size_t axis, int64_t extent) {
        if (axis < kMaxDimNum) extents_[axis] = extent, rank_ = std::max(rank_, axis);
    }
    Shape& AppendDim(int64_t extent) {
        if (rank_ < kMaxDimNum) extents_[rank_++] = extent;
        return *this;
    }

private:
    std::size_t rank_ = 0;
    int64_t extents_[kMaxDimNum] = {};
};

// Tensors are always contiguous here, so no context hands out one of these.
struct Stride : Shape {
    using Shape::Shape;
    int64_t GetStride(std::size_t axis) const { return GetDim(axis); }
    void SetStride(std::size_t axis, int64_t stride) { SetDim(axis, stride); }
    Stride& AppendStride(int64_t stride) { return AppendDim(stride), *this; }
};

struct StorageShape {
    StorageShape() {}
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin_(origin), storage_(storage) {}

    const Shape& GetShape() const { return origin_; }
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableShape() { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape& other) const { return origin_ == other.origin_ && storage_ == other.storage_; }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

private:
    Shape origin_, storage_;
};

struct ExpandDimsType {};

struct StorageFormat {
    StorageFormat() {}
    StorageFormat(ge::Format origin, ge::Format storage, ExpandDimsType) : origin_(origin), storage_(storage) {}

    ge::Format GetOriginFormat() const { return origin_; }
    ge::Format GetStorageFormat() const { return storage_; }
    bool operator==(const StorageFormat& other) const { return origin_ == other.origin_ && storage_ == other.storage_; }
    bool operator!=(const StorageFormat& other) const { return !(*this == other); }

private:
    ge::Format origin_ = ge::FORMAT_ND, storage_ = ge::FORMAT_ND;
};

class CompileTimeTensorDesc {
public:
    CompileTimeTensorDesc() {}
    CompileTimeTensorDesc(const StorageFormat& format, ge::DataType type) : format_(format), type_(type) {}

    ge::DataType GetDataType() const { return type_; }
    void SetDataType(ge::DataType type) { type_ = type; }
    const StorageFormat& GetFormat() const { return format_; }
    ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }
    ExpandDimsType GetExpandDimsType() const { return {}; }
    bool IsExist() const { return true; }

private:
    StorageFormat format_;
    ge::DataType type_ = ge::DT_UNDEFINED;
};

enum TensorPlacement : int32_t { kOnDeviceHbm, kOnHost, kFollowing };

// Its data is null unless the operator declares that its host code reads that input.
class Tensor : public CompileTimeTensorDesc {
public:
    Tensor() {}
    Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement, ge::DataType type, void* data)
        : CompileTimeTensorDesc(format, type), shape_(shape), data_(data) {}

    const StorageShape& GetShape() const { return shape_; }
    StorageShape& GetShape() { return shape_; }
    const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
    Shape& MutableOriginShape() { return shape_.MutableOriginShape(); }
    Shape& MutableStorageShape() { return shape_.MutableStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    std::size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }
    TensorPlacement GetPlacement() const { return data_ ? kOnHost : kOnDeviceHbm; }
    void* GetAddr() const { return data_; }
    template <class T> const T* GetData() const { return static_cast<const T*>(data_); }
    template <class T> T* GetData() { return static_cast<T*>(data_); }

private:
    StorageShape shape_;
    void* data_ = nullptr;
};

template <class T> class Range {
public:
    Range(T* least = nullptr, T* most = nullptr) : least_(least), most_(most) {}
    T* GetMin() const { return least_; }
    T* GetMax() const { return most_; }
    void SetMin(T* least) { least_ = least; }
    void SetMax(T* most) { most_ = most; }

private:
    T *least_, *most_;
};
using TensorRange = Range<Tensor>;

struct ContinuousVector {
    std::size_t GetSize() const { return size_; }
    std::size_t GetCapacity() const { return size_; }
    const void* GetData() const { return data_; }
    void* MutableData() { return data_; }

    std::size_t size_;
    void* data_;
};

template <class T> struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data_); }
    T* MutableData() { return static_cast<T*>(data_); }
};

struct ContinuousVectorVector : TypedContinuousVector<ContinuousVector> {
    const ContinuousVector* Get(std::size_t index) const { return index < size_ ? GetData() + index : nullptr; }
};

struct RuntimeAttrs {
    template <class T> const T* GetAttrPointer(std::size_t index) const {
        return index < GetAttrNum() ? static_cast<const T*>(values_[index]) : nullptr;
    }
    auto GetInt(std::size_t index) const { return GetAttrPointer<int64_t>(index); }
    auto GetFloat(std::size_t index) const { return GetAttrPointer<float>(index); }
    auto GetBool(std::size_t index) const { return GetAttrPointer<bool>(index); }
    auto GetStr(std::size_t index) const { return GetAttrPointer<char>(index); }
    auto GetTensor(std::size_t index) const { return GetAttrPointer<Tensor>(index); }
    auto GetListInt(std::size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(std::size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(std::size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }
    std::size_t GetAttrNum() const { return values_.size(); }

    std::vector<const void*> values_;
};

}  // namespace gert
