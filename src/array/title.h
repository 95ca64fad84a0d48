#pragma once

#include <string>

#include "shardsmith/array.h"

namespace shardsmith {

/// What a message calls the array: its file and its name there, safe for a terminal.
std::string title_of(const Array& array);

}  // namespace shardsmith
