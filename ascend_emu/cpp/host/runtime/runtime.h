// What the parts of the runtime share. A program's threads take turns in it.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "ae_host.h"

#pragma GCC visibility push(hidden)
namespace ascend_emu {

using Message = std::vector<std::string>;

// State that is never destroyed, since the destructors of a program's globals may still call the runtime.
template <class T> T& lasting() {
    static T* const made = new T();
    return *made;
}

struct Turn : std::lock_guard<std::recursive_mutex> {
    Turn() : lock_guard(lasting<std::recursive_mutex>()) {}
};

// channel.cpp
void startEmulator();
int sharedFile();
Message request(const Place& place, const std::string& topic, const Message& fields);
Place takeNotedLine();
// Ends the program with a fault.
[[noreturn]] void fail(const Place& place, const char* kind, const std::string& message, const char* cure = "");
void warn(const Place& place, const char* kind, const std::string& message, const char* cure = "");

// device.cpp
// Warns of a call that the device would refuse, and gives its error code.
aclError refuse(const Place& place, const std::string& message, aclError code = ACL_ERROR_INVALID_PARAM);

// memory.cpp
std::string liveAllocations();
// Three numbers for each span that nothing has written: its allocation's address, its start and its stop.
void noteFresh(const std::string& spans);
void noteInUse(const Message& arguments, const Place& launch);
void noteIdle();
bool isHostMemory(uintptr_t address);

// launch.cpp
Message askOf(const Kernel& kernel, const Place& place, const char* topic, Message fields);
// Each argument is the letter of its kind and then its bytes.
void launchLoosely(const Configuration& configuration, const Kernel& kernel, const Message& arguments);

// streams.cpp
// Does the work now, unless it is being captured into a graph.
void enqueue(aclrtStream stream, const char* name, const std::function<void()>& work);

}  // namespace ascend_emu
#pragma GCC visibility pop
