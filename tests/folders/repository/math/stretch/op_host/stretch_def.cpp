#include "register/op_def_registry.h"

namespace ops {

struct Stretch : OpDef {
    explicit Stretch(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
        Output("y").Follow("x");
        Attr("factor").AttrType(REQUIRED).Float();
        OpAICoreConfig newer;
        newer.Input("x").DataType({ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_INT32});
        newer.ExtendCfgInfo("opFile.value", "stretch_apt");
        AICore().AddConfig("ascend910b").AddConfig("ascend950", newer);
    }
};
OP_ADD(Stretch);

}  // namespace ops
