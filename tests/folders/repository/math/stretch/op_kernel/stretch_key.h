#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

struct StretchTiling {
    int64_t count;
    float factor;
};

ASCENDC_TPL_ARGS_DECL(Stretch, ASCENDC_TPL_UINT_DECL(TILE, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_LIST, 64, 256, 2048),
                      ASCENDC_TPL_BOOL_DECL(IS_COPY, 0, 1));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(TILE, ASCENDC_TPL_UI_LIST, 64, 256, 2048, REMOVED),
                                     ASCENDC_TPL_BOOL_SEL(IS_COPY, 0)),
                ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(TILE, ASCENDC_TPL_UI_LIST, 256),
                                     ASCENDC_TPL_BOOL_SEL(IS_COPY, 1)));
