// What the parts of a host program share.
#pragma once

#include "ae_definitions.h"
#include "ae_keys.h"

namespace ascend_emu {

using Message = std::vector<std::string>;

// main.cpp
void send(const Message& fields);
std::string chipFact(const char* name);

// definitions.cpp
void makeDefinitions();  // which may register hooks
std::string description();

// structs.cpp
std::string structsAsJson();
void saveLentStructs();

template <class T> std::string joined(const T& items) {
    std::string list;
    for (const std::string& each : items) list += (list.empty() ? "" : ",") + each;
    return list;
}

}  // namespace ascend_emu
