#include "exit.hpp"

#include <atomic>
#include <chrono>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace latentcv::bindings {
namespace {

// A call stops within about a second, unless a user's callback holds it up.
constexpr std::chrono::seconds kPatience(10);

std::atomic<int> running_calls = 0;
thread_local int own_running_calls = 0;
// The GIL guards this.
std::thread::id exiting_thread;

void stop_other_calls() {
  exiting_thread = std::this_thread::get_id();
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (running_calls > 0 && std::chrono::steady_clock::now() < deadline) {
    const pybind11::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void stop_calls_at_exit() {
  pybind11::module_::import("atexit").attr("register")(pybind11::cpp_function(stop_other_calls));
#ifndef _WIN32
  // A forked child has none of the other threads, so it must not wait for their calls.
  pthread_atfork(nullptr, nullptr, [] { running_calls = own_running_calls; });
#endif
}

void stop_if_exiting() {
  if (exiting_thread == std::thread::id() || exiting_thread == std::this_thread::get_id()) return;
  PyErr_SetNone(PyExc_SystemExit);
  throw pybind11::error_already_set();
}

RunningCall::RunningCall() {
  stop_if_exiting();
  ++running_calls;
  ++own_running_calls;
}

RunningCall::~RunningCall() {
  --running_calls;
  --own_running_calls;
}

}  // namespace latentcv::bindings
