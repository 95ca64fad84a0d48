// A dataset as a stream of the Arrow C interface, which other libraries read without the GIL.

#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/record_batch.h>

#include "bindings.h"
#include "shardsmith/dataset.h"

namespace shardsmith::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

// No exception may cross the interface.
class StreamedRows : public arrow::RecordBatchReader {
 public:
  explicit StreamedRows(const Dataset& rows) : batches_(rows.batches()) {}

  std::shared_ptr<arrow::Schema> schema() const override { return batches_->schema(); }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    try {
      // A read may wait for threads that call Python.
      std::optional<ReleaseGil> unlock;
      if (holds_gil()) unlock.emplace();
      return batches_->ReadNext(batch);
    } catch (const std::exception& error) {
      return arrow::Status::IOError(for_terminal(error.what()));
    }
  }

 private:
  // The stable ABI has no other way to ask.
  static bool holds_gil() {
    if (Py_IsInitialized() == 0 || PyGILState_GetThisThreadState() == nullptr) return false;
    const PyGILState_STATE before = PyGILState_Ensure();
    PyGILState_Release(before);
    return before == PyGILState_LOCKED;
  }

  std::shared_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace

nb::object stream_of(const Dataset& rows) {
  auto* const stream = new ArrowArrayStream();
  nb::capsule capsule(stream, kStreamCapsule, [](void* pointer) noexcept {
    const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(pointer));
    ArrowArrayStreamRelease(owned.get());
  });
  const arrow::Status status =
      arrow::ExportRecordBatchReader(std::make_shared<StreamedRows>(rows), stream);
  if (!status.ok()) throw nb::type_error(status.message().c_str());
  return capsule;
}

}  // namespace shardsmith::python
