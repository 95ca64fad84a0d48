// Python functions that the engine's threads call.
#pragma once

#include <nanobind/nanobind.h>

#include "gil.h"
#include "shardsmith/dataset.h"

namespace shardsmith::python {

/// Holds the GIL. A thread that asks for it while Python shuts down is stopped for good, and a
/// loader that is then closed would wait for it. So from stop_callbacks on this throws Interrupted.
class CallbackScope {
 private:
  struct Counted {
    Counted();
    Counted(const Counted&) = delete;
    Counted& operator=(const Counted&) = delete;
    ~Counted();
  };

  Counted counted_;
  AcquireGil lock_;
};

/// Waits for the callbacks that have begun.
void stop_callbacks();

/// A reference that any thread may drop.
std::shared_ptr<PyObject> keep_alive(nanobind::handle object);

/// `function` takes Rows and returns a pyarrow table. The result keeps it alive.
BatchFunction batch_function(nanobind::handle function);
/// `test` takes Rows and returns a pyarrow array. The caller keeps it alive.
RowTest row_test(nanobind::handle test);

}  // namespace shardsmith::python
