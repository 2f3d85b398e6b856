// Plain C++, which the system's compiler builds: it plans the launch and checks the result.
#include <cmath>
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "softmax.h"
#include "tiling/tiling_api.h"

constexpr uint32_t ROWS = 16, COLUMNS = 256;  // of each core

int main() {
    const uint32_t blocks = platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAiv();
    const ge::Shape shape({ROWS, COLUMNS});
    RowsTiling tiling;
    tiling.scratchBytes = AscendC::GetSoftMaxMaxTmpSize(shape, sizeof(float), false);
    AscendC::SoftMaxTilingFunc(shape, sizeof(float), tiling.scratchBytes, tiling.routine);

    std::vector<float> x(blocks * ROWS * COLUMNS), y(x.size());
    for (size_t k = 0; k < x.size(); ++k) x[k] = 4 * std::sin(k);

    const size_t size = x.size() * sizeof(float);
    float *xDevice, *yDevice;
    aclrtStream stream;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    aclrtMalloc((void**)&xDevice, size, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc((void**)&yDevice, size, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(xDevice, size, x.data(), size, ACL_MEMCPY_HOST_TO_DEVICE);
    launchSoftmax(blocks, stream, xDevice, yDevice, tiling);
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(y.data(), size, yDevice, size, ACL_MEMCPY_DEVICE_TO_HOST);
    aclrtFree(xDevice);
    aclrtFree(yDevice);
    aclrtDestroyStream(stream);
    aclrtResetDevice(0);
    aclFinalize();

    size_t right = 0;
    for (size_t row = 0; row < x.size(); row += COLUMNS) {
        double sum = 0;
        for (size_t k = row; k < row + COLUMNS; ++k) sum += std::exp(double(x[k]));
        for (size_t k = row; k < row + COLUMNS; ++k) right += std::fabs(y[k] * sum / std::exp(double(x[k])) - 1) < 1e-5;
    }
    std::printf("%zu of %zu elements are right, on %u cores\n", right, x.size(), blocks);
    return right != x.size();
}
