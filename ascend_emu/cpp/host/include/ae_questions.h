// Questions that host code puts to the emulator. The arguments go as a JSON list, and an answer is a row of numbers.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "ae_host.h"

namespace ascend_emu {

inline std::string json(const char* text) {
    std::string quoted = "\"";
    for (; *text; ++text) quoted += *text == '"' || *text == '\\' || *text < ' ' ? '?' : *text;
    return quoted + "\"";
}

template <class T, class = decltype(static_cast<int64_t>(T{}))> std::string json(T number) {
    return std::to_string(static_cast<int64_t>(number));
}

inline std::string json(const std::vector<int64_t>& numbers) {
    std::string list;
    for (int64_t each : numbers) list += (list.empty() ? "" : ",") + json(each);
    return "[" + list + "]";
}

template <class... T> std::vector<int64_t> ask(const Place& place, const char* topic, const T&... arguments) {
    std::string list;
    for (const std::string& each : {json(arguments)...}) list += (list.empty() ? "" : ",") + each;
    std::vector<int64_t> numbers;
    char* rest = const_cast<char*>(aeAsk(&place, topic, ("[" + list + "]").c_str()));
    while (*rest) numbers.push_back(std::strtoll(rest, &rest, 10));
    return numbers;
}

}  // namespace ascend_emu
