#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <array>
#include <atomic>

// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack, which aborts the process at the first C++ destructor. Such a thread sleeps here for good,
// as it does in later Pythons.

namespace warpwright::python {

[[noreturn]] inline void sleep_for_good() {
  for (;;) pause();
}

/// Once the exit handlers have run, the one thread whose calls still return. See `_exit.py`.
inline std::atomic<PyThreadState*> exiting_thread = nullptr;

/// Runs calls of Python's C API, which throw nothing but that unwinding.
template <class Calls>
auto or_sleep_at_exit(Calls calls) {
  try {
    return calls();
  } catch (...) {
    sleep_for_good();
  }
}

/// The new reference that `calls` gives, which may release the GIL. Null stands for an exception.
template <class Calls>
nanobind::object checked(Calls calls) {
  PyObject* const result = or_sleep_at_exit(calls);
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

template <class... Handles>
nanobind::object call_python(nanobind::handle callable, const Handles&... arguments) {
  const std::array<PyObject*, sizeof...(Handles)> passed{arguments.ptr()...};
  return checked(
      [&] { return PyObject_Vectorcall(callable.ptr(), passed.data(), passed.size(), nullptr); });
}

/// Releases the GIL while it lives.
class without_gil {
 public:
  without_gil() = default;
  without_gil(const without_gil&) = delete;
  without_gil& operator=(const without_gil&) = delete;
  ~without_gil() {
    if (const PyThreadState* last = exiting_thread; last != nullptr && last != state_)
      sleep_for_good();
    or_sleep_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Holds the GIL while it lives.
class with_gil {
 public:
  with_gil() = default;
  with_gil(const with_gil&) = delete;
  with_gil& operator=(const with_gil&) = delete;
  ~with_gil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = or_sleep_at_exit([] { return PyGILState_Ensure(); });
};

}  // namespace warpwright::python
