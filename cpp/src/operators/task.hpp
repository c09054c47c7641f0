// The coroutine type in which models are written.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace latentcv {

/// A coroutine that starts when it is awaited or resumed. A model is written as a straight line of
/// steps on one lane, and pauses at each product with X, so that an operator can gather the
/// products of many lanes into one.
class [[nodiscard]] Task {
 public:
  struct promise_type {
    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    auto final_suspend() noexcept {
      struct Return : std::suspend_always {
        std::coroutine_handle<> caller;
        std::coroutine_handle<> await_suspend(std::coroutine_handle<>) noexcept { return caller; }
      };
      return Return{{}, caller};
    }
    void return_void() {}
    void unhandled_exception() { error = std::current_exception(); }
  };

  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  std::coroutine_handle<> handle() const { return handle_; }

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) noexcept {
    handle_.promise().caller = caller;
    return handle_;
  }
  /// Rethrows what the finished coroutine threw.
  void await_resume() const {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace latentcv
