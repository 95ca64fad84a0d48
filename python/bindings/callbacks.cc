#include "callbacks.h"

#include <arrow/table.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "bindings.h"

namespace shardsmith::python {
namespace {

std::atomic<int> callbacks = 0;
std::atomic<bool> is_exiting = false;
std::thread::id exiting_thread;
[[maybe_unused]] const int forgets_at_fork =
    pthread_atfork(nullptr, nullptr, [] { callbacks = 0; });

}  // namespace

CallbackScope::Counted::Counted() {
  ++callbacks;
  if (!is_exiting || std::this_thread::get_id() == exiting_thread) return;
  --callbacks;
  throw Interrupted();
}

CallbackScope::Counted::~Counted() { --callbacks; }

void stop_callbacks() {
  exiting_thread = std::this_thread::get_id();
  is_exiting = true;
  const ReleaseGil unlock;
  while (callbacks > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::shared_ptr<PyObject> keep_alive(nb::handle object) {
  const auto release = [](PyObject* own) {
    if (is_exiting) return;
    const AcquireGil lock;
    Py_DECREF(own);
  };
  return {object.inc_ref().ptr(), release};
}

BatchFunction batch_function(nb::handle function) {
  return [kept = keep_alive(function)](const std::shared_ptr<arrow::Table>& rows) {
    const CallbackScope scope;
    return table_from(nb::handle(kept.get())(Rows{rows}));
  };
}

RowTest row_test(nb::handle test) {
  return [test](const std::shared_ptr<arrow::RecordBatch>& batch) {
    const AcquireGil lock;
    return array_from(test(Rows{unwrapped(arrow::Table::FromRecordBatches({batch}))}));
  };
}

}  // namespace shardsmith::python
