#include "io/web/memo.h"

#include <pthread.h>

namespace shardsmith::io::web {
namespace {

std::mutex mutex_of_memos;

void hold_memos() { mutex_of_memos.lock(); }
void release_memos() { mutex_of_memos.unlock(); }
[[maybe_unused]] const int kMemosSurviveFork =
    pthread_atfork(hold_memos, release_memos, release_memos);

}  // namespace

std::mutex& memo_mutex() { return mutex_of_memos; }

}  // namespace shardsmith::io::web
