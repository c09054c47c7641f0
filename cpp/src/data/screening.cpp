// Looks through X for what would mislead a study: duplicate rows, copies of y, counters, far rows.

#include <bit>
#include <cmath>

#include "data/dataset.hpp"
#include "support/random.hpp"

namespace latentcv {
namespace {

// With fewer rows, these patterns arise by chance.
constexpr Index kFewestScreened = 8;
constexpr Index kFewestCounted = 12;

std::uint64_t hash_of(double value) {
  return Random::mix(std::bit_cast<std::uint64_t>(value + 0.0));
}

// The columns that are a + b y with b not zero. `low` and `high` are rows where y differs. The
// tolerance allows for a copy that was stored in single precision.
void add_linear_copies(const Table& x, const auto& y, Rows rows, Code low, Code high,
                       std::vector<Index>& copies) {
  const auto fits = [&](Index col, Code row, double share) {
    const double start = entry(x, low, col), range = entry(x, high, col) - start;
    return range != 0 && std::abs(entry(x, row, col) - start - share * range) <=
                             1e-6 * std::abs(range) * (1 + std::abs(share));
  };
  std::vector<Index> left(x.cols);
  std::iota(left.begin(), left.end(), 0);
  for (auto row = rows.rbegin(); row != rows.rend() && !left.empty(); ++row) {
    const double share = (y(*row) - y(low)) / (y(high) - y(low));
    std::erase_if(left, [&](Index col) { return !fits(col, *row, share); });
  }
  copies.insert(copies.end(), left.begin(), left.end());
}

// Whether the column varies, but not within any class. `firsts` holds a row of each class, or -1.
bool follows_classes(const Dataset& data, Rows rows, Index col, Rows firsts) {
  const auto at = [&](Code row) { return entry(data.x, row, col); };
  return std::ranges::all_of(rows,
                             [&](Code row) { return at(row) == at(firsts[data.labels[row]]); }) &&
         std::ranges::any_of(firsts, [&](Code row) { return row >= 0 && at(row) != at(rows[0]); });
}

std::vector<Index> response_copies(const Dataset& data, Rows rows) {
  std::vector<Index> copies;
  if (data.has_classes()) {
    if (std::ssize(rows) < 2 * data.classes) return copies;
    Codes firsts(data.classes, -1);
    for (Code row : rows) firsts[data.labels[row]] = row;
    for (Index col = 0; col < data.x.cols; ++col) {
      if (follows_classes(data, rows, col, firsts)) copies.push_back(col);
    }
    return copies;
  }
  for (Index response = 0; response < data.responses; ++response) {
    const auto y = [&](Code row) { return data.y_matrix()(row, response); };
    // With thousands of responses, a search of every row would take longer than the rest.
    auto ends = std::ranges::minmax(rows.first(kFewestScreened), {}, y);
    if (y(ends.min) == y(ends.max)) ends = std::ranges::minmax(rows, {}, y);
    if (y(ends.min) < y(ends.max)) add_linear_copies(data.x, y, rows, ends.min, ends.max, copies);
  }
  std::ranges::sort(copies);
  copies.erase(std::unique(copies.begin(), copies.end()), copies.end());
  return copies;
}

// Whole numbers that rise from row to row, or that are consecutive in some order.
bool is_counter(const Table& x, Index col) {
  double last = entry(x, 0, col), least = last, most = last;
  bool rises = true;
  for (Index row = 0; row < x.rows; ++row) {
    const double value = entry(x, row, col);
    if (value != std::floor(value) || (row > 0 && value == last)) return false;
    rises &= value >= std::exchange(last, value);
    least = std::min(least, value);
    most = std::max(most, value);
    if (!rises && most - least >= static_cast<double>(x.rows)) return false;
  }
  if (rises) return true;
  std::vector<char> seen(x.rows);
  for (Index row = 0; row < x.rows; ++row) {
    if (std::exchange(seen[static_cast<Index>(entry(x, row, col) - least)], true)) return false;
  }
  return true;
}

std::vector<Index> far_rows(const Vector& squared_distances, Rows rows) {
  constexpr Index kMost = 3;
  constexpr double kTimesFurther = 5;
  Codes furthest(kMost + 1);
  const auto distance = [&](Code row) { return squared_distances[row]; };
  std::ranges::partial_sort_copy(rows, furthest, std::greater(), distance, distance);
  for (Index count = std::min(kMost, std::ssize(rows) / kFewestScreened); count > 0; --count) {
    const double next = distance(furthest[count]);
    if (next > 0 && distance(furthest[count - 1]) > square(kTimesFurther) * next)
      return {furthest.begin(), furthest.begin() + count};
  }
  return {};
}

}  // namespace

Suspects Data::suspects() const {
  const Dataset& data = *dataset_;
  const Codes rows = data.scored_rows();
  Suspects found;
  if (!data.predictors || std::ssize(rows) < kFewestScreened) return found;
  Team team(1, {});
  found.far_rows = far_rows(data.predictors->scan(team).squared_distances, rows);
  found.response_copies = response_copies(data, rows);
  for (Index col = 0; data.rows >= kFewestCounted && col < data.x.cols; ++col) {
    if (is_counter(data.x, col)) found.counters.push_back(col);
  }
  return found;
}

Array<Index> Data::duplicates() const {
  Array<Index> pairs({0, 2});
  if (!dataset_->predictors) return pairs;
  const Table& table = dataset_->x;
  Team team(1, {});
  const Vector& prints = dataset_->predictors->scan(team).fingerprints;
  const auto same = [&](Index a, Index b) {
    Index col = 0;
    while (col < table.cols && entry(table, a, col) == entry(table, b, col)) ++col;
    return col == table.cols;
  };
  // One huge column can give many rows one fingerprint, so a search gives up after a few of those.
  constexpr int kMostProbes = 32;
  const std::size_t mask = std::bit_ceil(static_cast<std::size_t>(2 * table.rows)) - 1;
  Codes slots(mask + 1, -1);
  for (Code row = 0; row < table.rows; ++row) {
    simd::prefetch(&slots[hash_of(prints[std::min<Index>(row + 32, table.rows - 1)]) & mask]);
    std::size_t slot = hash_of(prints[row]) & mask;
    for (int probe = 0; probe < kMostProbes; ++probe, slot = (slot + 1) & mask) {
      const Code earlier = slots[slot];
      if (earlier < 0) {
        slots[slot] = row;
        break;
      }
      if (prints[earlier] == prints[row] && same(earlier, row)) {
        pairs.values.insert(pairs.values.end(), {row, earlier});
        ++pairs.shape[0];
        break;
      }
    }
  }
  return pairs;
}

std::uint64_t Data::fingerprint() const {
  std::uint64_t hash = 0;
  if (!dataset_->predictors) return hash;
  Team team(1, {});
  for (double print : dataset_->predictors->scan(team).fingerprints)
    hash = hash * 31 + hash_of(print);
  return hash;
}

}  // namespace latentcv
