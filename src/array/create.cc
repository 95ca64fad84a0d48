#include <unistd.h>

#include <mutex>
#include <utility>

#include "array/draft.h"
#include "array/write.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "io/folder.h"

namespace shardsmith {

struct ArrayWriter::State {
  // A child shares the scratch file, and may have inherited the mutex locked.
  std::unique_lock<std::mutex> lock() {
    if (getpid() != process) refuse("it can be filled only by the process that created it");
    return std::unique_lock(mutex);
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail<UsageError>("{}: {}", printable(path, 1000), cause);
  }

  void check_usable() const {
    if (is_torn) refuse("an earlier assignment failed midway, so it has to be created again");
    if (!draft) refuse("it is closed");
  }

  std::string path;
  WriteArrayOptions options;
  pid_t process = getpid();
  std::mutex mutex;
  /// Null once it is closed.
  std::shared_ptr<DraftStore> draft;
  bool is_torn = false;
};

ArrayWriter::ArrayWriter(std::unique_ptr<State> state) : state_(std::move(state)) {}
ArrayWriter::ArrayWriter(ArrayWriter&&) noexcept = default;
ArrayWriter& ArrayWriter::operator=(ArrayWriter&&) noexcept = default;
ArrayWriter::~ArrayWriter() = default;

void ArrayWriter::write(const Key& key, const Array& values) {
  const ThreadBudget budget(state_->options.threads);
  ArrayStore::Strided items;
  BufferPtr copy;
  if (const ArrayStore::Strided* const in_memory = values.store().in_memory()) {
    items = *in_memory;
  } else {
    copy = allocate<char>(volume(values.shape(), values.item_bytes()));
    values.read({}, copy->mutable_span_as<std::byte>());
    items = {copy->data_as<char>(), strides_of(values.shape(), values.item_bytes())};
  }
  const auto lock = state_->lock();
  state_->check_usable();
  DraftStore& draft = *state_->draft;
  if (values.dtype() != draft.dtype_text)
    state_->refuse(fmt::format("it holds {}, not {}", draft.dtype_text, values.dtype()));
  const DraftStore::Assignment assignment = draft.prepare(key, items, values.shape());
  try {
    draft.assign(assignment, thread_count(state_->options.threads));
  } catch (...) {
    state_->is_torn = true;
    state_->draft = nullptr;
    throw;
  }
}

void ArrayWriter::close() {
  const auto lock = state_->lock();
  if (!state_->draft && !state_->is_torn) return;
  state_->check_usable();
  write_array(state_->path, Array(state_->draft), state_->options);
  state_->draft = nullptr;
}

ArrayWriter create_array(const std::string& path, const Array::Description& description,
                         const WriteArrayOptions& options) {
  const blosc::Geometry geometry = check_array_target(path, description, options);
  auto state = std::make_unique<ArrayWriter::State>();
  // The working folder may change meanwhile. The name is kept, since it chooses the format.
  state->path = io::join(io::canonical(io::parent_of(path)), io::name_of(path));
  state->options = options;
  state->draft = std::make_shared<DraftStore>(io::canonical(path), description, geometry.chunks);
  return ArrayWriter(std::move(state));
}

}  // namespace shardsmith
