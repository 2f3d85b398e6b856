// Serves the emulator's requests. Each runs in a child, so that a crash or a changed global affects no other.
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdarg>

#include "runtime.h"

namespace ascend_emu {
namespace {

constexpr int ERROR_LEVEL = 3;
constexpr int ORPHAN_SECONDS = 120;      // ends a hook that hangs if the emulator has been killed meanwhile
constexpr rlim_t MOST_BYTES = 2L << 30;  // a tiling may allocate for each of 2^32 elements
int channel = -1;
Message chipFacts;  // names and values in turn

std::string receive(std::size_t size) {
    std::string bytes(size, 0);
    for (std::size_t done = 0; done < size;) {
        const ssize_t got = read(channel, &bytes[done], size - done);
        if (got <= 0) _exit(0);
        done += got;
    }
    return bytes;
}

uint64_t receiveCount() { return *reinterpret_cast<const uint64_t*>(receive(8).data()); }

Message receive() {
    Message fields(receiveCount());
    for (std::string& each : fields) each = receive(receiveCount());
    return fields;
}

std::string counted(uint64_t count) { return {reinterpret_cast<const char*>(&count), sizeof count}; }

void log(const char* topic, const char* format, va_list arguments) {
    char text[2048];
    std::vsnprintf(text, sizeof text, format, arguments);
    send({topic, text});
}

// The fields of a request, in turn. What is made of them lasts as long as the child.
class Reader {
public:
    explicit Reader(Message& fields) : next_(fields.begin()) {}
    std::string& text() { return *next_++; }
    int64_t number() { return std::stoll(text()); }

    void read(Operands& operands) {
        for (int64_t left = number(); left; --left) {
            operands.anchors.push_back({operands.tensors.size(), static_cast<std::size_t>(number())});
            for (auto k = operands.anchors.back().count_; k; --k) operands.tensors.push_back(tensor());
        }
    }

    const void* attribute() {
        const std::string& kind = text();
        if (kind == "value") return text().data();
        const std::size_t size = number();
        if (kind == "list") return new gert::ContinuousVector{size, text().data()};
        auto* rows = new gert::ContinuousVector[size];
        for (std::size_t k = 0; k < size; ++k) rows[k] = *static_cast<const gert::ContinuousVector*>(attribute());
        return new gert::ContinuousVector{size, rows};
    }

private:
    gert::Tensor* tensor() {
        const auto type = static_cast<ge::DataType>(number());
        const auto origin = static_cast<ge::Format>(number()), storage = static_cast<ge::Format>(number());
        gert::StorageShape shape;
        for (gert::Shape* each : {&shape.MutableOriginShape(), &shape.MutableStorageShape()}) {
            for (int64_t rank = number(); rank; --rank) each->AppendDim(number());
        }
        void* data = number() ? text().data() : nullptr;
        return new gert::Tensor(shape, {origin, storage, {}}, gert::kOnHost, type, data);
    }

    Message::iterator next_;
};

template <class Context> bool call(const char* name, uint32_t (*hook)(Context*), Context& context) {
    const uint32_t status = hook ? hook(&context) : ge::GRAPH_SUCCESS;
    if (status != ge::GRAPH_SUCCESS) send({"refused", name});
    return status == ge::GRAPH_SUCCESS;
}

void inferShapes(const Hooks& hooks, const gert::ComputeNodeInfo& node) {
    gert::InferShapeContext context{{{}, &node}};
    if (!call("InferShape", hooks.inferShape, context)) return;
    Message reply{"done"};
    for (const gert::Tensor* each : node.outputs_.tensors) {
        const gert::Shape& shape = each->GetOriginShape();
        reply.push_back(json(std::vector(&shape[0], &shape[0] + std::min(shape.GetDimNum(), shape.kMaxDimNum))));
    }
    send(reply);
}

void inferTypes(const Hooks& hooks, const gert::ComputeNodeInfo& node) {
    gert::InferDataTypeContext context{{{}, &node}};
    if (!call("InferDataType", hooks.inferType, context)) return;
    Message reply{"done"};
    for (const gert::Tensor* each : node.outputs_.tensors) reply.push_back(json(each->GetDataType()));
    send(reply);
}

void tile(const Hooks& hooks, const gert::ComputeNodeInfo& node, bool deterministic) {
    static gert::TilingContext context;
    gert::TilingParseContext parsing{{{}, &node}, hooks.newInfo ? hooks.newInfo() : nullptr};
    context.node_ = &node, context.info_ = parsing.info_, context.deterministic_ = deterministic;
    if (!call("TilingParse", hooks.parse, parsing) || !call("tiling", hooks.tile, context)) return;
    saveLentStructs();
    const auto* data = static_cast<const char*>(context.data_.GetData());
    send({"done", std::string(data, std::min(context.data_.GetDataSize(), context.data_.GetCapacity())),
          std::to_string(context.key_), json(context.blocks_),
          std::to_string(context.workspaceCount_ ? context.workspaces_[0] : 0), json(context.ubBytes_),
          json(context.clears_)});
}

void serve(Message& request) {
    Reader reader(request);
    const std::string topic = reader.text();
    chipFacts.resize(reader.number());
    for (std::string& each : chipFacts) each = reader.text();
    makeDefinitions();
    if (topic == "describe") return send({"done", description(), structsAsJson()});
    gert::ComputeNodeInfo node{reader.text()};
    reader.read(node.inputs_);
    reader.read(node.outputs_);
    for (int64_t left = reader.number(); left; --left) node.attrs_.values_.push_back(reader.attribute());
    const Hooks& hooks = hooksOf(node.type_);
    if (topic == "shapes") inferShapes(hooks, node);
    if (topic == "dtypes") inferTypes(hooks, node);
    if (topic == "tile") tile(hooks, node, reader.number());
}

}  // namespace

void send(const Message& fields) {
    if (channel < 0) channel = std::atoi(std::getenv(AE_CHANNEL));  // a global's constructor may be the first to send
    std::string bytes = counted(fields.size());
    for (const std::string& each : fields) bytes += counted(each.size()) + each;
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t sent = write(channel, bytes.data() + done, bytes.size() - done);
        if (sent <= 0) _exit(0);
        done += sent;
    }
}

std::string chipFact(const char* name) {
    for (std::size_t k = 0; k < chipFacts.size(); k += 2) {
        if (chipFacts[k] == name) return chipFacts[k + 1];
    }
    return "";
}

void reportError(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log("report", format, arguments);
    va_end(arguments);
}

void reportError(const std::vector<const char*>& keys, const std::vector<const char*>& values) {
    std::string text;
    for (std::size_t k = 0; k < std::min(keys.size(), values.size()); ++k) {
        text += std::string(k ? ", " : "") + keys[k] + ": " + values[k];
    }
    send({"report", text});
}

}  // namespace ascend_emu

using namespace ascend_emu;

int32_t CheckLogLevel(int32_t, int32_t level) { return level >= ERROR_LEVEL; }

void DlogRecord(int32_t, int32_t level, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (level >= ERROR_LEVEL) log("log", format, arguments);
    va_end(arguments);
}

const char* aeAsk(const Place* place, const char* topic, const char* question) {
    static std::string answer;
    send({"question", place->file, json(place->line), topic, question});
    answer = receive().at(0);
    return answer.c_str();
}

int main() {
    signal(SIGINT, SIG_IGN);  // Ctrl-C is the emulator's
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    for (send({"ended", "0"});;) {
        Message request = receive();
        if (fork() == 0) {
            alarm(ORPHAN_SECONDS);
            const rlimit memory{MOST_BYTES, MOST_BYTES};
            setrlimit(RLIMIT_DATA, &memory);
            serve(request);
            _exit(0);
        }
        int status = 0;
        wait(&status);
        send({"ended", json(WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status))});
    }
}
