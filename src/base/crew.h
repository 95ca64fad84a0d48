#pragma once

#include <functional>

namespace shardsmith {

/// Calls work() on this thread and on as many of `others` more as arrive before that call returns,
/// and waits for those. It must not throw.
///
/// Starting a thread takes longer than many a read does, so the others are shared by the whole
/// process and wait a moment for more work before they end. A forked child starts its own.
void work_with_crew(int others, const std::function<void()>& work);

}  // namespace shardsmith
