// Kernels that are compiled while the program runs. Their binary is the same text that `ascend-emu cc` embeds.
#include <algorithm>
#include <set>

#include "acl/acl_rt_compile.h"
#include "runtime.h"

using namespace ascend_emu;

namespace {

struct Program {
    Message files;  // each name is followed by its text, and the first is the source
    Message expressions, symbols;
    std::string binary, log;
};

// Launches and graphs refer to a text by its address, so it stays.
const char* kept(const std::string& text) {
    Turn turn;
    return lasting<std::set<std::string>>().insert(text).first->c_str();
}

Program& programOf(aclrtcProg handle) { return *static_cast<Program*>(handle); }

aclError copyOut(const std::string& text, char* to) {
    return std::memcpy(to, text.c_str(), text.size() + 1), ACL_SUCCESS;
}

}  // namespace

aclError aclrtcCreateProg(aclrtcProg* handle, const char* source, const char* name, int count, const char** headers,
                          const char** names) {
    auto* program = new Program{{name ? name : "kernel", source}};
    for (int k = 0; k < count; ++k) program->files.insert(program->files.end(), {names[k], headers[k]});
    return *handle = program, ACL_SUCCESS;
}

aclError aclrtcAddNameExpr(aclrtcProg handle, const char* expression) {
    return programOf(handle).expressions.push_back(expression), ACL_SUCCESS;
}

aclError aclrtcCompileProg(aclrtcProg handle, int count, const char** options) {
    Program& program = programOf(handle);
    Message fields(2);
    for (int k = 0; k < count; ++k) fields[0] += std::string(options[k]) + "\n";
    for (const std::string& expression : program.expressions) fields[1] += expression + "\n";
    fields.insert(fields.end(), program.files.begin(), program.files.end());
    const Message reply = request(takeNotedLine(), "compile", fields);
    program.log = reply.at(0);
    program.binary = reply.at(1);
    program.symbols.assign(reply.begin() + 2, reply.end());
    return program.binary.empty() ? ACL_ERROR_FAILURE : ACL_SUCCESS;
}

aclError aclrtcGetBinDataSize(aclrtcProg handle, size_t* size) {
    return *size = programOf(handle).binary.size() + 1, ACL_SUCCESS;
}
aclError aclrtcGetBinData(aclrtcProg handle, char* data) { return copyOut(programOf(handle).binary, data); }
aclError aclrtcGetCompileLogSize(aclrtcProg handle, size_t* size) {
    return *size = programOf(handle).log.size() + 1, ACL_SUCCESS;
}
aclError aclrtcGetCompileLog(aclrtcProg handle, char* log) { return copyOut(programOf(handle).log, log); }
aclError aclrtcDestroyProg(aclrtcProg* handle) { return delete &programOf(*handle), *handle = nullptr, ACL_SUCCESS; }

aclError aclrtcGetLoweredName(aclrtcProg handle, const char* expression, const char** symbol) {
    const Program& program = programOf(handle);
    const size_t k =
        std::find(program.expressions.begin(), program.expressions.end(), expression) - program.expressions.begin();
    if (k >= program.symbols.size())
        return refuse(takeNotedLine(), std::string(expression) + " was not added before compiling");
    return *symbol = program.symbols[k].c_str(), ACL_SUCCESS;
}

aclError aclrtBinaryLoadFromData(const void* data, size_t size, const aclrtBinaryLoadOptions*, aclrtBinHandle* binary) {
    return *binary = const_cast<char*>(kept({static_cast<const char*>(data), size})), ACL_SUCCESS;
}

aclError aclrtBinaryUnLoad(aclrtBinHandle) { return ACL_SUCCESS; }

aclError aclrtBinaryGetFunction(aclrtBinHandle binary, const char* symbol, aclrtFuncHandle* function) {
    return *function = new Kernel{static_cast<const char*>(binary), kept(symbol)}, ACL_SUCCESS;
}

aclError aclrtLaunchKernelWithArgsArray(aclrtFuncHandle function, uint32_t blocks, aclrtStream stream,
                                        aclrtLaunchKernelCfg*, void** arguments) {
    const Kernel& kernel = *static_cast<Kernel*>(function);
    const Place place = takeNotedLine();
    Message given;
    for (const std::string& size : askOf(kernel, place, "sizes", {})) {
        given.push_back('s' + std::string(static_cast<const char*>(*arguments++), std::stoul(size)));
    }
    return launchLoosely({place, blocks, {}, {}, stream}, kernel, given), ACL_SUCCESS;
}
