#include "io/web/memo.h"

#include <pthread.h>

namespace shardsmith::io::web {
namespace {

std::mutex mutex_of_memos;

[[maybe_unused]] const int kMemosSurviveFork =
    pthread_atfork([] { mutex_of_memos.lock(); }, [] { mutex_of_memos.unlock(); },
                   [] { mutex_of_memos.unlock(); });

}  // namespace

std::mutex& memo_mutex() { return mutex_of_memos; }

}  // namespace shardsmith::io::web
