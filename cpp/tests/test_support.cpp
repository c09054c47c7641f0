#include <algorithm>
#include <cfenv>

#include "check.hpp"
#include "linalg/gemm.hpp"
#include "support/memory.hpp"
#include "support/parallel.hpp"
#include "support/random.hpp"

namespace latentcv::tests {
namespace {

// Small whole numbers, whose sums of products are exact in any order.
Matrix whole_numbers(Index rows, Index cols) {
  Random random(7, {rows, cols});
  Matrix values(rows, cols);
  for (Index i = 0; i < values.size(); ++i) values(i) = static_cast<double>(random.below(19) - 9);
  return values;
}

double entry_of_product(const Matrix& left, const Matrix& right, Index row, Index col) {
  double sum = 0;
  for (Index k = 0; k < left.cols(); ++k) sum += left(row, k) * right(k, col);
  return sum;
}

TEST(products_are_exact_for_every_tile_and_remainder) {
  for (Index rows = 1; rows <= 2 * kStrip + 1; ++rows) {
    for (Index cols = 1; cols <= 10; ++cols) {
      const Index depth = cols == 3 ? 450 : rows % 5;
      const Matrix left = whole_numbers(padded(rows), depth), right = whole_numbers(depth, cols);
      Matrix out = Matrix::Constant(padded(rows), cols, kNaN);
      for (const Write write : {Write::assign, Write::add}) {
        multiply(rows, cols, depth, {left.data(), left.rows()}, {right.data(), 1, depth},
                 {out.data(), out.rows()}, write);
      }
      for (Index i = 0; i < rows * cols; ++i) {
        CHECK(out(i % rows, i / rows) == 2 * entry_of_product(left, right, i % rows, i / rows));
      }
    }
  }
}

TEST(a_square_fills_its_lower_triangle) {
  for (Index size = 1; size <= 2 * kStrip + 1; ++size) {
    const Matrix left = whole_numbers(padded(size), 7), right = left.transpose();
    Matrix out = Matrix::Zero(padded(size), size);
    add_lower_square(0, size, size, 7, {left.data(), left.rows()}, {out.data(), out.rows()});
    for (Index row = 0; row < size; ++row) {
      for (Index col = 0; col <= row; ++col) {
        CHECK(out(row, col) == entry_of_product(left, right, row, col));
      }
    }
  }
}

TEST(a_loop_visits_each_index_once) {
  Team team(3, {});
  std::vector<int> visits(1000);
  for (int loops = 1; loops <= 2; ++loops) {  // The second is OpenMP's.
    team.parallel_for(1000, [&](Index i) { ++visits[i]; });
    CHECK(std::ranges::count(visits, loops) == 1000);
  }
}

TEST(a_failed_allocation_in_a_worker_reaches_the_caller_and_the_next_loop_runs) {
  Team team(2, {});
  const auto caller = std::this_thread::get_id();
  std::atomic<bool> failed = false;
  CHECK(throws<std::bad_alloc>([&] {
    team.parallel_for(2, [&](Index) {
      if (std::this_thread::get_id() != caller) {
        failed = true;
        throw std::bad_alloc();
      }
      while (!failed) std::this_thread::yield();
    });
  }));
  std::atomic<Index> sum = 0;
  team.parallel_for(100, [&](Index i) { sum += i; });
  CHECK(sum == 4950 && team.threads() == 2);
}

TEST(a_sum_has_the_same_bits_on_any_number_of_threads) {
  const auto sum_on = [](int threads) {
    Team team(threads, {});
    Matrix total(1, 1);
    team.parallel_sum(500, total, [](Index i, Matrix& part) { part(0) = 1 / (0.5 + i); });
    return total(0);
  };
  CHECK(sum_on(1) == sum_on(2) && sum_on(1) == sum_on(5));
}

TEST(workers_round_as_the_caller_does) {
  Team team(2, {});
  // The later loops are OpenMP's, whose threads outlive a loop.
  for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
    std::fesetround(rounding);
    std::atomic<int> arrived = 0, agreeing = 0;
    team.parallel_for(2, [&](Index) {
      agreeing += std::fegetround() == rounding;
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
    std::fesetround(FE_TONEAREST);
    CHECK(agreeing == 2);
  }
}

TEST(a_request_beyond_any_memory_is_refused) {
  CHECK(throws<TooLargeError>([] { require_memory(1e14, "This", "Ask for less."); }));
}

}  // namespace
}  // namespace latentcv::tests
