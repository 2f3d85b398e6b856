// The chip's figures, as host code asks for them.
#pragma once

#include <cstdint>
#include <string>

#include "ae_questions.h"

enum class NpuArch : uint32_t {
    DAV_1001 = 1001,
    DAV_2002 = 2002,
    DAV_2201 = 2201,
    DAV_3002 = 3002,
    DAV_3003 = 3003,
    DAV_3102 = 3102,
    DAV_3113 = 3113,
    DAV_3510 = 3510,
    DAV_5102 = 5102,
    DAV_RESV = 0xFFFF
};

namespace fe {
class PlatFormInfos;
}

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND950,
    ASCEND910_55,
    ASCEND910_95 = ASCEND950,
    AS31XM1 = ASCEND910_55 + 1,
    ASCEND031,
    ASCEND035,
    ASCEND310,
    ASCEND610,
    ASCEND610Lite,
    ASCEND910_93,
    BS9SX1A,
    BS9SX2A,
    HI3796CV300CS,
    HI3796CV300ES,
    MC61AM21A,
    MC62,
    SD3403,
    KIRINX90,
    KIRIN9030,
    MC32DM11A,
    ASCEND350,
    RESERVED_VERSION = 99999
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos*) {}

    uint32_t GetCoreNum() const { return figure("vector_cores"); }
    uint32_t GetCoreNumAiv() const { return figure("vector_cores"); }
    uint32_t GetCoreNumAic() const { return figure("cube_cores"); }
    uint32_t GetCoreNumVector() const { return 0; }
    uint32_t GetVecRegLen() const { return figure("register_bytes"); }
    uint32_t GetLibApiWorkSpaceSize() const { return figure("workspace_bytes"); }
    uint32_t GetResGroupBarrierWorkSpaceSize() const { return 1 << 20; }
    NpuArch GetCurNpuArch() const { return static_cast<NpuArch>(figure("arch")); }
    SocVersion GetSocVersion() const { return static_cast<SocVersion>(figure("soc_version")); }

    // The cube's memories have no bytes here.
    void GetCoreMemSize(const CoreMemType& memory, uint64_t& size) const {
        size = memory == CoreMemType::UB   ? figure("ub_bytes") - reserved_
               : memory == CoreMemType::L2 ? figure("l2_bytes")
                                           : 0;
    }
    void ReserveLocalMemory(ReservedSize size) { reserved_ = 8192 << static_cast<int>(size); }

    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
        const uint32_t ratio = cubeCores && cubeCores <= vectorCores ? vectorCores / cubeCores : 1;
        return (slices + ratio - 1) / ratio;
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
        return CalcTschNumBlocks(slices, cubeCores, vectorCores);
    }

    const char* chipName() const { return chip_.c_str(); }

private:
    friend class PlatformAscendCManager;
    int64_t figure(const char* name) const { return ascend_emu::ask({}, "figure", chipName(), name)[0]; }

    std::string chip_;  // empty for the one that the program runs on
    uint32_t reserved_ = 0;
};

// The first call chooses the chip, as in the vendor's library.
class PlatformAscendCManager {
public:
    static PlatformAscendC* GetInstance(const char* socVersion = nullptr) {
        static PlatformAscendC* const platform = named(socVersion);
        return platform;
    }

private:
    static PlatformAscendC* named(const char* socVersion) {
        auto* platform = new PlatformAscendC(nullptr);
        platform->chip_ = socVersion ? socVersion : "";
        return platform;
    }
};

}  // namespace platform_ascendc
