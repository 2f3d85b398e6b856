// An argument that is a list of tensors. Kernels also read its layout in GM themselves, so it is not Python's list.
// In 64-bit words: the byte offset of the addresses; for each tensor its rank with its index, then its extents; and
// the addresses. The first tensor may give the count in place of its index, and a rank of 0 takes one spare word.
#pragma once

namespace AscendC {

template <class T> class TensorDesc {
public:
    AE_WRAP void SetShapeAddr(uint64_t* shapePtr) { shape = shapePtr; }
    AE_WRAP uint64_t GetDim() const { return rank; }
    AE_WRAP uint64_t GetIndex() const { return index; }
    AE_WRAP uint64_t GetShape(uint32_t offset) const {
        ASSERT(offset < GetDim());
        return shape[offset];
    }
    AE_WRAP T* GetDataPtr() const { return data; }
    AE_WRAP GlobalTensor<T> GetDataObj() const {
        uint64_t size = 1;
        for (uint32_t axis = 0; axis < rank; ++axis) size *= shape[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, size);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint32_t rank = 0, index = 0;
    uint64_t* shape = nullptr;
    T* data = nullptr;
};

class ListTensorDesc {
public:
    AE_WRAP ListTensorDesc() {}
    AE_WRAP ListTensorDesc(const void* data, uint32_t = UINT32_MAX, uint32_t = UINT32_MAX) { Init(data); }

    AE_WRAP void Init(const void* data, uint32_t = UINT32_MAX, uint32_t = UINT32_MAX) {
        const uint64_t* words = static_cast<const uint64_t*>(data);
        addresses = words + words[0] / sizeof(uint64_t);
        shapes = words + 1;
        rank = uint32_t(*shapes);
        count = *shapes >> 32;
        if (!count) count = (addresses[rank ? -1 - int64_t(rank) : -2] >> 32) + 1;
    }
    AE_WRAP uint32_t GetSize() const { return count; }
    template <class T> AE_WRAP T* GetDataPtr(uint32_t index) const {
        ASSERT(index < GetSize());
        return reinterpret_cast<T* const*>(addresses)[index];
    }
    template <class T> AE_WRAP void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
        desc.data = GetDataPtr<T>(index);
        desc.rank = rank;
        desc.index = index;
        for (uint32_t axis = 0; axis < rank; ++axis) desc.shape[axis] = shapes[index * (1 + rank) + 1 + axis];
    }

private:
    const uint64_t *addresses = nullptr, *shapes = nullptr;
    uint32_t rank = 0, count = 0;
};

}  // namespace AscendC
