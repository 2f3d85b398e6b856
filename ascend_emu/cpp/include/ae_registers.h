// The registers of arch 3510.
#pragma once

#include "ae_reg_enums.h"

namespace AscendC {
namespace Reg {

struct DefaultType {};

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

template <class T, const RegTrait& regTrait = RegTraitNumOne> struct RegTensor : __ae::Register {
    using ActualT = T;
    using RegType = RegTensor<T>;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;

    // `reg[k]` is one of the registers that it is made of. Being empty, `reg` has the address of the whole.
    struct Parts {
        AE_WRAP RegType& operator[](int) const {
            if constexpr (REG_NUM > 1) __ae::refuse("AscendC::Reg::RegTraitNumTwo");
            return *(RegType*)this;
        }
    };
    [[no_unique_address]] Parts reg;

    AE_WRAP RegTensor() {}
    friend AE_WRAP __ae::Object __object(const RegTensor& lanes) {
        if constexpr (REG_NUM > 1) __ae::refuse("AscendC::Reg::RegTraitNumTwo");
        return lanes.__as(__ae::pure("ae.Reg.RegTensor"), __ae::dtype<T>());
    }
};

struct MaskReg : __ae::Register {
    AE_WRAP MaskReg() {}
    static AE_WRAP MaskReg __from(__ae::Object made) {
        MaskReg mask;
        mask.__bind(made);
        return mask;
    }
    friend AE_WRAP __ae::Object __object(const MaskReg& mask) { return mask.__as(__ae::pure("ae.Reg.MaskReg")); }
};

// One type serves for both streams, and the call says which is meant.
struct UnalignReg : __ae::Register {
    AE_WRAP UnalignReg() {}
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg {
    __ae::Object __offset;

    static AE_WRAP AddrReg __from(__ae::Object made) { return {made}; }
    friend AE_WRAP __ae::Object __object(AddrReg address) { return address.__offset; }
};

}  // namespace Reg

namespace MicroAPI = Reg;
}  // namespace AscendC
