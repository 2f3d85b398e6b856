// A tensor holds its Python tensor. Copies share it, so a method that changes one binds a new object.
#pragma once

namespace AscendC {

template <class T> struct TensorTrait {
    using LiteType = T;
};
template <class T> struct __Element {
    using type = T;
};
template <class T> struct __Element<TensorTrait<T>> : __Element<T> {};
template <class T> using PrimT = typename __Element<T>::type;

struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;

    AE_WRAP ShapeInfo() {}
    AE_WRAP ShapeInfo(uint8_t rank, const uint32_t extents[], DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, extents, rank, extents, format) {}
    AE_WRAP ShapeInfo(uint8_t rank, const uint32_t extents[], uint8_t originalRank, const uint32_t originalExtents[],
                      DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
        for (int k = 0; k < rank; ++k) shape[k] = extents[k];
        for (int k = 0; k < originalRank; ++k) originalShape[k] = originalExtents[k];
    }

    template <class = void> static AE_WRAP ShapeInfo __from(__ae::Object info) {
        ShapeInfo made;
        made.shapeDim = __ae::pure<uint8_t>("{}.shapeDim", info);
        made.originalShapeDim = __ae::pure<uint8_t>("{}.originalShapeDim", info);
        made.dataFormat = __ae::pure<DataFormat>("{}.dataFormat", info);
        for (int k = 0; k < made.shapeDim; ++k) made.shape[k] = __ae::pure<uint32_t>("{}.shape[{}]", info, k);
        for (int k = 0; k < made.originalShapeDim; ++k)
            made.originalShape[k] = __ae::pure<uint32_t>("{}.originalShape[{}]", info, k);
        return made;
    }
};

template <class = void> AE_WRAP __ae::Object __object(const ShapeInfo& info) {
    return __ae::pure("ae.ShapeInfo({*})", info.shapeDim, info.shape, info.originalShapeDim, info.originalShape,
                      info.dataFormat);
}

struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    uint8_t* bufferHandle = nullptr;
    uint8_t logicPos = uint8_t(TPosition::VECCALC);
};

}  // namespace AscendC

namespace __ae {

// A mask given as words of bits, the low one first. For 32-bit elements the array may have only one.
struct Bits {
    Object words;

    template <class Words, class = std::enable_if_t<std::is_convertible_v<std::decay_t<Words>, const uint64_t*>>>
    AE_WRAP Bits(const Words& bits) {
        if constexpr (std::extent_v<Words> == 1) {
            words = object(bits);
        } else {
            words = pure("({}, {})", bits[0], bits[1]);
        }
    }
    friend AE_WRAP Object __object(const Bits& mask) { return mask.words; }
};

template <class T> AE_WRAP Object in_gm(const T* address) {
    return call<Object>("cpp.in_gm(global_pointer({}, {}))", Object{(void*)address}, dtype<T>());
}

// What LocalTensor and GlobalTensor share.
template <template <class> class Kind, class T, class Index> class Tensor {
public:
    using PrimType = AscendC::PrimT<T>;

    static AE_WRAP Kind<T> __from(Object tensor) { return Kind<T>(tensor); }
    friend AE_WRAP Object __object(const Kind<T>& tensor) { return tensor.Tensor::__typed(); }

    // The device's addresses wrap, so an offset that has gone below 0 steps back.
    AE_WRAP Kind<T> operator[](Index offset) const {
        return __from(pure("{}[{}]", __typed(), std::make_signed_t<Index>(offset)));
    }
    template <class U> AE_WRAP Kind<U> ReinterpretCast() const {
        return Kind<U>(pure("{}.ReinterpretCast({})", __tensor, dtype<AscendC::PrimT<U>>()));
    }
    AE_WRAP PrimType& operator()(Index offset) const { return *__address(offset); }
    AE_WRAP PrimType GetValue(Index offset) const {
        if constexpr (bits_in<PrimType> == 4) {
            return taken<PrimType>(call<Object>("{}.GetValue({})", __typed(), offset));
        } else if constexpr (__is_class(PrimType)) {
            return *__address(offset);
        } else {
            return call<PrimType>("{}.GetValue({})", __typed(), offset);
        }
    }
    AE_WRAP Index GetSize() const { return pure<Index>("{}.GetSize()", __typed()); }
    AE_WRAP void SetShapeInfo(const AscendC::ShapeInfo& shapeInfo) {
        __tensor = pure("cpp.after('SetShapeInfo', {}, {})", __tensor, shapeInfo);
    }
    AE_WRAP AscendC::ShapeInfo GetShapeInfo() const {
        return AscendC::ShapeInfo::__from(pure("{}.GetShapeInfo()", __tensor));
    }

protected:
    AE_WRAP explicit Tensor(Object tensor) : __tensor(tensor) {}

    // A reference may have been cast from a tensor of another element type, as in `(LocalTensor<T>&)other`.
    AE_WRAP Object __typed() const {
        return pure("{0} if {0} is {1} or {0}.dtype is {2} else {0}.ReinterpretCast({2})", __tensor,
                    Kind<T>().Tensor::__tensor, dtype<PrimType>());
    }
    AE_WRAP PrimType* __address() const { return pure<PrimType*>("{}.GetPhyAddr()", __tensor); }
    AE_WRAP PrimType* __address(Index offset) const {
        return __address() + (bits_in<PrimType> < 8 ? offset * bits_in<PrimType> / 8 : offset);
    }
    AE_WRAP void __set(Index offset, PrimType value) const {
        if constexpr (__is_class(PrimType) && bits_in<PrimType> != 4) {
            *__address(offset) = value;
        } else {
            call("{}.SetValue({}, {})", __typed(), offset, value);
        }
    }

    Object __tensor;
};

// The right side of `dst = a + b`, which is an instruction over all of dst.
template <class Assign> struct Pending {
    Assign assign;
};
template <class Assign> Pending(Assign) -> Pending<Assign>;

}  // namespace __ae

namespace AscendC {

template <class T> class LocalTensor : public __ae::Tensor<LocalTensor, T, uint32_t> {
    using Base = __ae::Tensor<LocalTensor, T, uint32_t>;
    using Base::__tensor;

public:
    using typename Base::PrimType;
#ifdef ASCENDC_CPU_DEBUG
    using __Address = PrimType*;
#else
    using __Address = uint64_t;
#endif

    AE_WRAP LocalTensor() : Base(__ae::pure("cpp.UNSET_LOCAL")) {}
    AE_WRAP explicit LocalTensor(__ae::Object tensor) : Base(tensor) {}
    AE_WRAP LocalTensor(TPosition pos, uint32_t addr, uint32_t tileSize)
        : Base(__ae::call<__ae::Object>("ae.LocalTensor({*})", pos, addr, tileSize, __ae::dtype<PrimType>())) {}

    AE_WRAP __Address GetPhyAddr() const { return (__Address)this->__address(); }
    AE_WRAP __Address GetPhyAddr(uint32_t offset) const { return (__Address)this->__address(offset); }
    template <class S> AE_WRAP void SetValue(uint32_t index, S value) const { this->__set(index, PrimType(value)); }
    AE_WRAP uint32_t GetLength() const { return __ae::pure<uint32_t>("{}.GetLength()", __tensor); }
    AE_WRAP int32_t GetPosition() const { return __ae::pure<int32_t>("{}.GetPosition()", __tensor); }
    AE_WRAP TTagType GetUserTag() const { return __ae::call<TTagType>("{}.GetUserTag()", __tensor); }
    AE_WRAP void SetUserTag(TTagType tag) { __ae::call("{}.SetUserTag({})", __tensor, tag); }
    AE_WRAP void SetSize(uint32_t size) { __tensor = __ae::pure("cpp.after('SetSize', {}, {})", *this, size); }
    AE_WRAP void SetBufferLen(uint32_t dataLen) {
        __tensor = __ae::pure("cpp.after('SetBufferLen', {}, {})", __tensor, dataLen);
    }
    template <class S> AE_WRAP void SetAddrWithOffset(const LocalTensor<S>& src, uint32_t offset) {
        *this = src[offset].template ReinterpretCast<T>();
    }
    AE_WRAP void SetAddr(const TBuffAddr& place) {
        *this = LocalTensor(TPosition(place.logicPos), place.bufferAddr, place.dataLen / sizeof(PrimType));
    }
    AE_WRAP void InitBuffer(uint32_t bufferOffset, uint32_t bufferSize) {
        *this = LocalTensor(TPosition::VECCALC, bufferOffset, bufferSize);
    }
    AE_WRAP void Print(uint32_t len) const { __ae::call("ae.DumpTensor({}, 0, {})", *this, len); }
    AE_WRAP void Print() const { Print(this->GetSize()); }

    template <class Assign> AE_WRAP void operator=(const __ae::Pending<Assign>& pending) {
        pending.assign(__object(*this));
    }
#define AE_OPERATOR(symbol, python)                                                                               \
    AE_WRAP auto operator symbol(const LocalTensor& other) const {                                                \
        return __ae::Pending{[a = *this, other](__ae::Object dst)                                                 \
                                 __attribute__((always_inline, nodebug)) { __ae::call(python, dst, a, other); }}; \
    }
#define AE_ARITHMETIC(symbol, name) AE_OPERATOR(symbol, "ae." #name "({0}, {1}, {2}, {0}.GetSize())")
#define AE_COMPARISON(symbol, name) \
    AE_OPERATOR(symbol, "ae.Compare({0}, {1}, {2}, ae.CMPMODE." #name ", {1}.GetSize())")
    AE_ARITHMETIC(+, Add)
    AE_ARITHMETIC(-, Sub)
    AE_ARITHMETIC(*, Mul)
    AE_ARITHMETIC(/, Div)
    AE_OPERATOR(|, "cpp.bitwise(ae.Or, {0}, {1}, {2})")
    AE_OPERATOR(&, "cpp.bitwise(ae.And, {0}, {1}, {2})")
    AE_COMPARISON(<, LT)
    AE_COMPARISON(>, GT)
    AE_COMPARISON(==, EQ)
    AE_COMPARISON(<=, LE)
    AE_COMPARISON(>=, GE)
    AE_COMPARISON(!=, NE)
#undef AE_COMPARISON
#undef AE_ARITHMETIC
#undef AE_OPERATOR
};

template <class T> class GlobalTensor : public __ae::Tensor<GlobalTensor, T, uint64_t> {
    using Base = __ae::Tensor<GlobalTensor, T, uint64_t>;
    using Base::__tensor;

public:
    using typename Base::PrimType;

    AE_WRAP GlobalTensor() : Base(__ae::pure("cpp.UNSET_GLOBAL")) {}
    AE_WRAP explicit GlobalTensor(__ae::Object tensor) : Base(tensor) {}

    AE_WRAP void SetGlobalBuffer(PrimType* buffer) { __tensor = __ae::in_gm(buffer); }
    AE_WRAP void SetGlobalBuffer(PrimType* buffer, uint64_t bufferSize) {
        __tensor = __ae::call<__ae::Object>("cpp.in_gm(global_pointer({}, {}), {})", __ae::Object{(void*)buffer},
                                            __ae::dtype<PrimType>(), bufferSize);
    }
    AE_WRAP void SetAddr(uint64_t offset) { *this = (*this)[offset]; }
    AE_WRAP PrimType* GetPhyAddr() const { return this->__address(); }
    AE_WRAP PrimType* GetPhyAddr(uint64_t offset) const { return this->__address(offset); }
    AE_WRAP void SetValue(uint64_t offset, PrimType value) const { this->__set(offset, value); }
    template <CacheRwMode rwMode = CacheRwMode::RW> AE_WRAP void SetL2CacheHint(CacheMode mode) {
        __ae::call("{}.SetL2CacheHint({}, rwMode={})", __tensor, mode, rwMode);
    }
};

template <Hardware hard = Hardware::UB> class LocalMemAllocator {
    __ae::Object __allocator = __ae::call<__ae::Object>("ae.LocalMemAllocator({})", hard);

public:
    AE_WRAP LocalMemAllocator() {}
    AE_WRAP uint32_t GetCurAddr() const { return __ae::call<uint32_t>("{}.GetCurAddr()", __allocator); }
    template <TPosition pos, class T> AE_WRAP LocalTensor<T> Alloc(uint32_t tileSize) {
        return LocalTensor<T>(
            __ae::call<__ae::Object>("{}.Alloc({}, {}, {})", __allocator, __ae::dtype<PrimT<T>>(), tileSize, pos));
    }
    template <TPosition pos, class T, uint32_t tileSize> AE_WRAP LocalTensor<T> Alloc() {
        return Alloc<pos, T>(tileSize);
    }
    template <class T> AE_WRAP LocalTensor<T> Alloc(uint32_t tileSize) {
        return Alloc<TPosition::VECCALC, T>(tileSize);
    }
    template <class T, uint32_t tileSize> AE_WRAP LocalTensor<T> Alloc() { return Alloc<T>(tileSize); }
};

}  // namespace AscendC
