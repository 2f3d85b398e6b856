#include "math/stretch_common/op_host/sharing.h"

IMPL_OP_OPTILING(Stretch).Tiling([](gert::TilingContext* context) { return Share(context, 2); });
