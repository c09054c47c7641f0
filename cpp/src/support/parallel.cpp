#include "support/parallel.hpp"

#include <cmath>
#include <cstdlib>
#include <mutex>

#include "latentcv/validation.hpp"
#include "support/cgroups.hpp"
#include "support/float_environment.hpp"
#include "support/machine.hpp"
#include "support/memory.hpp"

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

namespace latentcv {
namespace {

// Waking another thread costs about this much.
constexpr double kSecondsPerThread = 4e-5;

thread_local bool inside_loop = false;

#ifdef _OPENMP
bool forked = false;
#ifndef _WIN32
// libgomp hangs in a child whose parent had a pool of threads, whichever library then uses it. So
// the pool is closed before a fork. That can fail, so our own loops in the child keep off OpenMP.
#pragma weak omp_pause_resource_all
void close_pool() {
  if (omp_pause_resource_all) omp_pause_resource_all(omp_pause_soft);
}
[[maybe_unused]] const int watching_forks =
    pthread_atfork(close_pool, nullptr, [] { forked = true; });
#endif
#endif

int usable_processors() {
#ifdef _OPENMP
  // If OpenMP has bound this thread to one place, its other threads still have the other places.
  if (omp_get_proc_bind() != omp_proc_bind_false) return omp_get_num_procs();
#endif
  return allowed_processors();
}

// More would only use up the address space with their stacks. Some C libraries take the processors
// of a bound thread for the machine's.
int most_threads() {
  static const int most = 4 * std::max(machine_processors(), usable_processors());
  return most;
}

int thread_limit() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  // joblib and batch schedulers share out the cores through this variable.
  const char* limit = std::getenv("OMP_NUM_THREADS");
  const long asked = limit ? std::strtol(limit, nullptr, 10) : 0;
  return asked > 0 && asked < most_threads() ? static_cast<int>(asked) : most_threads();
#endif
}

// Runs `work` on this thread and on up to threads - 1 others. Returns whether all of them started.
bool run_on_plain_threads(int threads, const std::function<void()>& work) {
  std::vector<std::thread> others;
  others.reserve(threads - 1);
  try {
    while (std::ssize(others) + 1 < threads) others.emplace_back(work);
  } catch (const std::exception&) {
    // The threads that did start share the work.
  }
  work();
  for (auto& other : others) other.join();
  return std::ssize(others) + 1 == threads;
}

// `work` must not throw.
void run_together(int threads, const std::function<void()>& work) {
#ifdef _OPENMP
  // libgomp ends the process if it cannot start a thread, so plain threads try each size first.
  // They get no work, as they would all share the processor of a caller that OpenMP has bound.
  thread_local int proven = 1;
  if (!forked && threads > proven && run_on_plain_threads(threads, [] {})) proven = threads;
  if (!forked && threads <= proven) {
#pragma omp parallel num_threads(threads)
    work();
    return;
  }
#endif
  run_on_plain_threads(threads, work);
}

}  // namespace

int max_threads() {
  static const double quota = std::ceil(cgroup_processor_limit());
  const int limit = thread_limit();
  if (limit == 1) return 1;
  return static_cast<int>(std::min<double>(quota, std::min(limit, usable_processors())));
}

Team::Team(int threads, std::function<void(double)> poll)
    : threads_(std::min(threads, most_threads())), poll_(std::move(poll)) {
  require(threads >= 1, "The number of threads must be at least 1.");
}

int Team::threads() const { return inside_loop ? 1 : threads_; }

double Team::bytes_per_thread() const { return std::max(kBudget / threads_, 5e6); }

void Team::checkpoint() {
  if (cancelled_.load(std::memory_order_acquire)) std::rethrow_exception(cancellation_);
  if (!poll_ || std::this_thread::get_id() != caller_) return;
  const auto now = Clock::now();
  if (now - polled_ < std::chrono::milliseconds(100)) return;
  polled_ = now;
  try {
    poll_(std::min(1.0, static_cast<double>(finished_) / expected_));
  } catch (...) {
    cancellation_ = std::current_exception();
    cancelled_ = true;
    throw;
  }
}

void Team::poll_while(const std::atomic<int>& working) {
  // Most waits are far shorter than a sleep.
  const auto patience = Clock::now() + std::chrono::milliseconds(20);
  while (working > 0) {
    checkpoint();
    Clock::now() < patience ? std::this_thread::yield()
                            : std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

void Team::parallel_for(Index count, const std::function<void(Index)>& body, double seconds) {
  // OpenMP rebuilds its pool whenever the size of the team changes, so it is all threads or one.
  if (threads() == 1 || count < 2 || seconds < 2 * kSecondsPerThread) {
    for (Index i = 0; i < count; ++i) {
      if (seconds > 1e-3) checkpoint();
      body(i);
    }
    return;
  }
  std::atomic<Index> next = 0;
  std::atomic<int> working = 0;
  std::mutex guard;
  std::exception_ptr error;
  Index error_index = count;
  const std::fenv_t callers = float_environment();
  run_together(threads_, [&] {
    const FloatEnvironmentScope same_arithmetic(callers);
    const auto attempt = [&](Index i, const auto& step) {
      try {
        step();
      } catch (...) {
        next = count;
        const std::lock_guard lock(guard);
        if (i < error_index) error = std::current_exception(), error_index = i;
      }
    };
    inside_loop = true;
    ++working;
    for (Index i; (i = next++) < count;) attempt(i, [&] { checkpoint(), body(i); });
    --working;
    if (poll_ && std::this_thread::get_id() == caller_)
      attempt(count - 1, [&] { poll_while(working); });
    inside_loop = false;
  });
  if (error) std::rethrow_exception(error);
}

void Team::for_each_fit(Index count, const std::function<void(Index)>& body, double seconds) {
  if (!callbacks_) return parallel_for(count, body, seconds);
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    body(i);
  }
}

void Team::for_each_task(Index count, const std::function<void(Index)>& body, double seconds_each,
                         double bytes_each) {
  const bool splits_well = seconds_each > 50 * kSecondsPerThread * std::min<Index>(threads_, count);
  const bool too_few = count < 4 * threads_ && count % threads_ != 0;
  if (seconds_each < kLongTask && !(splits_well && (too_few || bytes_each > bytes_per_thread()))) {
    return for_each_fit(count, body, seconds_each * count);
  }
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    body(i);
  }
}

void Team::parallel_sum(Index chunks, Matrix& total,
                        const std::function<void(Index, Matrix&)>& body, double seconds) {
  total.setZero();
  if (chunks == 1) return body(0, total);
  const auto affordable = static_cast<Index>(kBudget / 4 / (8.0 * total.size() + 1));
  const Index wave =
      threads() == 1
          ? 1
          : std::min(chunks, std::max<Index>(threads(), affordable / threads() * threads()));
  std::vector<Matrix> parts(wave);
  constexpr Index kSlice = 4096;
  for (Index first = 0; first < chunks; first += wave) {
    const Index count = std::min(wave, chunks - first);
    parallel_for(
        count,
        [&](Index i) {
          parts[i].setZero(total.rows(), total.cols());
          body(first + i, parts[i]);
        },
        seconds * count / chunks);
    parallel_for(
        ceil_div(total.size(), kSlice),
        [&](Index slice) {
          const Index start = slice * kSlice, size = std::min(kSlice, total.size() - start);
          for (Index i = 0; i < count; ++i) {
            VectorMap(total.data() + start, size) += ConstVectorMap(parts[i].data() + start, size);
          }
        },
        kRates.copy * total.size() * count);
    checkpoint();
  }
}

}  // namespace latentcv
