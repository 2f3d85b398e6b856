// The one device, its context, and errors.
#include "ae_questions.h"
#include "runtime.h"

namespace ascend_emu {
namespace {

thread_local aclError lastError = ACL_SUCCESS;
thread_local std::string lastMessage;
char theContext;

aclError onDevice(int64_t device) {
    startEmulator();  // now, so that it loads while the program makes its data
    if (device == 0) return ACL_SUCCESS;
    return refuse(takeNotedLine(), "there is no device " + std::to_string(device) + ", only device 0",
                  ACL_ERROR_RT_INVALID_DEVICEID);
}

}  // namespace

aclError refuse(const Place& place, const std::string& message, aclError code) {
    warn(place, "parameter", message);
    lastMessage = message;
    return lastError = code;
}

}  // namespace ascend_emu

using namespace ascend_emu;

aclError aclInit(const char*) { return onDevice(0); }
aclError aclFinalize() { return aclrtSynchronizeDevice(); }
const char* aclGetRecentErrMsg() { return lastMessage.empty() ? nullptr : lastMessage.c_str(); }
aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return lastError; }

aclError aclrtGetLastError(aclrtLastErrLevel) {
    const aclError error = lastError;
    lastError = ACL_SUCCESS;
    return error;
}

aclError aclrtSetDevice(int32_t device) { return onDevice(device); }
aclError aclrtResetDevice(int32_t) { return aclrtSynchronizeDevice(); }
aclError aclrtResetDeviceForce(int32_t device) { return aclrtResetDevice(device); }
aclError aclrtGetDevice(int32_t* device) { return *device = 0, ACL_SUCCESS; }
aclError aclrtGetDeviceCount(uint32_t* count) { return *count = 1, ACL_SUCCESS; }
aclError aclrtGetRunMode(aclrtRunMode* mode) { return *mode = ACL_HOST, ACL_SUCCESS; }
aclError aclrtCreateContext(aclrtContext* context, int32_t device) { return *context = &theContext, onDevice(device); }
aclError aclrtGetCurrentContext(aclrtContext* context) { return aclrtCreateContext(context, 0); }
aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
aclError aclrtDestroyContext(aclrtContext) { return aclrtSynchronizeDevice(); }

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
    const Place place = takeNotedLine();
    *value = ask(place, "figure", "", attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? "vector_cores" : "cube_cores")[0];
    return onDevice(device);
}

const char* aclrtGetSocName() {
    const Place place = takeNotedLine();
    static const std::string name = aeAsk(&place, "name", "[]");
    return name.c_str();
}
