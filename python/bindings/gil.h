// Once Python has begun to shut down, it ends any other thread that asks for the GIL with
// pthread_exit. That unwinds the stack, which C++ destructors and handlers answer with an abort.
// These guards stop such a thread for good instead, as Python itself does from 3.14 on.
#pragma once

#include <Python.h>

#include "shardsmith/detail/front_end.h"

namespace shardsmith::python {

class ReleaseGil {
 public:
  ReleaseGil() : state_(PyEval_SaveThread()) {}
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;

  ~ReleaseGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      halt_this_thread();
    }
  }

 private:
  PyThreadState* state_;
};

class AcquireGil {
 public:
  AcquireGil() {
    if (!was_running_ && PyGILState_GetThisThreadState() == nullptr) halt_this_thread();
    try {
      state_ = PyGILState_Ensure();
    } catch (...) {
      halt_this_thread();
    }
    was_running_ = Py_IsInitialized() != 0;
  }
  AcquireGil(const AcquireGil&) = delete;
  AcquireGil& operator=(const AcquireGil&) = delete;

  ~AcquireGil() {
    // The Python code that was called meanwhile has lost the GIL, and is being unwound.
    if (was_running_ && Py_IsInitialized() == 0) halt_this_thread();
    PyGILState_Release(state_);
  }

 private:
  bool was_running_ = Py_IsInitialized() != 0;
  PyGILState_STATE state_;
};

}  // namespace shardsmith::python
