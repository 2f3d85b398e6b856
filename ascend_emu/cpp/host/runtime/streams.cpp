// Streams, events and captured graphs. Work is done when it is enqueued, which is one order that the device may take.
#include <chrono>
#include <cstdio>
#include <map>

#include "runtime.h"

namespace ascend_emu {
namespace {

struct Task {
    std::string name;
    std::function<void()> work;
};
using Graph = std::vector<Task>;

struct Event {
    Graph* graph = nullptr;  // that was being captured when it was recorded
    std::chrono::steady_clock::time_point time;
    Clock clock;
};

using Captures = std::map<aclrtStream, Graph*>;

Graph* capturing(aclrtStream stream) {
    Turn turn;
    const auto found = lasting<Captures>().find(stream);
    return found == lasting<Captures>().end() ? nullptr : found->second;
}

}  // namespace

void enqueue(aclrtStream stream, const char* name, const std::function<void()>& work) {
    Turn turn;
    if (Graph* graph = capturing(stream)) {
        graph->push_back({name, work});
    } else {
        beginWork(stream);
        work();
    }
}

}  // namespace ascend_emu

using namespace ascend_emu;

aclError aclrtSynchronizeDevice() { return awaitAll(), ACL_SUCCESS; }
aclError aclrtSynchronizeStream(aclrtStream stream) { return await(clockOf(stream)), ACL_SUCCESS; }
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) { return aclrtSynchronizeStream(stream); }
aclError aclrtSynchronizeEvent(aclrtEvent event) { return await(static_cast<Event*>(event)->clock), ACL_SUCCESS; }

aclError aclrtCreateStream(aclrtStream* stream) { return *stream = new char, ACL_SUCCESS; }
aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) { return aclrtCreateStream(stream); }
aclError aclrtDestroyStream(aclrtStream stream) {
    return await(clockOf(stream)), delete static_cast<char*>(stream), ACL_SUCCESS;
}
aclError aclrtDestroyStreamForce(aclrtStream stream) { return aclrtDestroyStream(stream); }

aclError aclrtCreateEvent(aclrtEvent* event) { return *event = new Event, ACL_SUCCESS; }
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
aclError aclrtDestroyEvent(aclrtEvent event) { return delete static_cast<Event*>(event), ACL_SUCCESS; }
aclError aclrtResetEvent(aclrtEvent event, aclrtStream) { return *static_cast<Event*>(event) = {}, ACL_SUCCESS; }

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
    *static_cast<Event*>(event) = {capturing(stream), std::chrono::steady_clock::now(), clockOf(stream)};
    return ACL_SUCCESS;
}

// A stream that waits for an event of a capture joins that capture.
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
    Turn turn;
    orderAfter(stream, static_cast<Event*>(event)->clock);
    Graph* const graph = static_cast<Event*>(event)->graph;
    for (const auto& capture : lasting<Captures>()) {
        if (capture.second == graph) return lasting<Captures>()[stream] = graph, ACL_SUCCESS;
    }
    return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) {
    *ms = std::chrono::duration<float, std::milli>(static_cast<Event*>(end)->time - static_cast<Event*>(start)->time)
              .count();
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode) {
    Turn turn;
    if (capturing(stream)) return refuse(takeNotedLine(), "aclmdlRICaptureBegin: the stream is already being captured");
    return lasting<Captures>()[stream] = new Graph, ACL_SUCCESS;
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* graph) {
    Turn turn;
    if (!(*graph = capturing(stream)))
        return refuse(takeNotedLine(), "aclmdlRICaptureEnd: the stream is not being captured");
    Captures& captures = lasting<Captures>();
    for (auto each = captures.begin(); each != captures.end();) {
        each = each->second == *graph ? captures.erase(each) : std::next(each);
    }
    return ACL_SUCCESS;
}

aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream) {
    for (const Task& task : *static_cast<Graph*>(graph)) enqueue(stream, task.name.c_str(), task.work);
    return ACL_SUCCESS;
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI graph, const char* path, uint32_t) {
    FILE* file = std::fopen(path, "w");
    if (!file) return refuse(takeNotedLine(), std::string(path) + " cannot be written");
    std::string tasks;
    for (const Task& task : *static_cast<Graph*>(graph))
        tasks += (tasks.empty() ? "{\"name\": \"" : ", {\"name\": \"") + task.name + "\"}";
    std::fprintf(file, "[%s]\n", tasks.c_str());
    return std::fclose(file) ? ACL_ERROR_FAILURE : ACL_SUCCESS;
}

aclError aclmdlRIDestroy(aclmdlRI graph) { return delete static_cast<Graph*>(graph), ACL_SUCCESS; }
