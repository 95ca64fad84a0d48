#pragma once

// For a front end that shuts the AWS SDK down itself, as Python does. It is not installed.

#include "shardsmith/export.h"

namespace shardsmith {

/// Waits for the requests that are under way, and makes later ones fail. Returns whether the SDK
/// may now be shut down, which hangs or crashes in a process that inherited it through fork, or
/// that has left a stalled request behind. Such a process then exits without running the C exit
/// handlers that were registered so far.
SHARDSMITH_API bool close_object_stores();

}  // namespace shardsmith
