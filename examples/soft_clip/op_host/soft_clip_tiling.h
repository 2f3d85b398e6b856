#pragma once

#include "register/tilingdata_base.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(SoftClipTiling)
TILING_DATA_FIELD_DEF(uint64_t, count);
TILING_DATA_FIELD_DEF(uint64_t, share);  // of each core but the last
TILING_DATA_FIELD_DEF(uint32_t, tile);
TILING_DATA_FIELD_DEF(float, slope);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(SoftClip, SoftClipTiling)

}  // namespace optiling
