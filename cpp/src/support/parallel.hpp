// The one parallel loop, on OpenMP or std::thread.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "support/rates.hpp"

namespace latentcv {

/// The seconds of the longest task that one thread takes alone. A cancellation may wait for it.
inline constexpr double kLongTask = 0.2;

/// The threads, progress and cancellation of one call. All parallel work goes through here.
class Team {
 public:
  /// `poll` gets the share done. Only the thread that makes the team calls it.
  Team(int threads, std::function<void(double)> poll);

  /// The threads that a loop started here would get: 1 inside another loop.
  int threads() const;
  /// What a task may hold if every thread is to run one of its own.
  double bytes_per_thread() const;

  /// Runs body(0..count-1) in any order, and rethrows the exception of the lowest index.
  /// Work of an estimated few `seconds` in all stays on this thread.
  void parallel_for(Index count, const std::function<void(Index)>& body, double seconds = 1);

  /// A `parallel_for` for bodies that may reach a user's callback.
  void for_each_fit(Index count, const std::function<void(Index)>& body, double seconds = 1);

  /// A `for_each_fit` for tasks with parallel loops of their own. Long, large or few tasks run in
  /// turn with every thread inside each, which bounds memory and the wait for a cancellation.
  void for_each_task(Index count, const std::function<void(Index)>& body, double seconds_each,
                     double bytes_each);

  /// Sets `total` to the sum of what body(chunk, part) writes to `part`, which has its shape and
  /// starts at zero. Chunks are added in order, whatever the thread count.
  void parallel_sum(Index chunks, Matrix& total, const std::function<void(Index, Matrix&)>& body,
                    double seconds = 1);

  /// Keeps `for_each_fit` on the calling thread, where callbacks must run.
  void expect_callbacks() { callbacks_ = true; }
  bool has_callbacks() const { return callbacks_; }
  void expect_work(double units) { expected_ = units; }
  void finish_work(Index units) { finished_.fetch_add(units, std::memory_order_relaxed); }

  /// Throws if the call was cancelled. Long loops call it every few milliseconds.
  void checkpoint();
  bool cancelled() const { return cancelled_; }

 private:
  using Clock = std::chrono::steady_clock;

  /// Only the calling thread can learn of a cancellation, so it polls until the others are done.
  void poll_while(const std::atomic<int>& working);

  int threads_;
  bool callbacks_ = false;
  std::function<void(double)> poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point polled_ = Clock::now();
  double expected_ = 1;
  /// What `poll` threw. Every later checkpoint throws it again, since a coroutine may have caught
  /// it.
  std::exception_ptr cancellation_;
  std::atomic<bool> cancelled_ = false;
  alignas(64) std::atomic<Index> finished_ = 0;
};

}  // namespace latentcv
