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
// Allows for a copy that was stored in single precision.
constexpr double kCopyTolerance = 1e-6;

std::uint64_t hash_of(double value) {
  return Random::mix(std::bit_cast<std::uint64_t>(value + 0.0));
}

// A number made from the first rows, which is the same for v and a + b v. It is -1 if v is constant
// in those rows.
double affine_invariant(const auto& v, Rows rows) {
  const double first = v(rows[0]);
  double sum = 0, least = 0, most = 0;
  for (Index k = 1; k < kFewestScreened; ++k) {
    const double change = v(rows[k]) - first;
    sum += change * (1.0 / (k + 1));
    least = std::min(least, change);
    most = std::max(most, change);
  }
  return most > least ? std::abs(sum) / (most - least) : -1;
}

// Whether x is a + b y with b not zero. `low` and `high` are rows where y differs.
bool is_linear_copy(const auto& x, const auto& y, Rows rows, Code low, Code high) {
  const double start = x(low), range = x(high) - start;
  return range != 0 && std::all_of(rows.rbegin(), rows.rend(), [&](Code row) {
           const double share = (y(row) - y(low)) / (y(high) - y(low));
           return std::abs(x(row) - start - share * range) <=
                  kCopyTolerance * std::abs(range) * (1 + std::abs(share));
         });
}

// The columns that copy a numeric response. Each is compared only with the responses that have
// about its invariant, since all pairs of thousands would take longer than the fits.
std::vector<Index> linear_copies(const Dataset& data, Rows rows) {
  struct Response {
    double invariant;
    Index index;
    Code low, high;
  };
  const auto y_matrix = data.y_matrix();
  const auto response = [&](Index k) { return [&, k](Code row) { return y_matrix(row, k); }; };
  std::vector<Response> varying;
  for (Index k = 0; k < data.responses; ++k) {
    const auto y = response(k);
    auto ends = std::ranges::minmax(rows.first(kFewestScreened), {}, y);
    if (y(ends.min) == y(ends.max)) ends = std::ranges::minmax(rows, {}, y);
    if (y(ends.min) < y(ends.max))
      varying.push_back({affine_invariant(y, rows), k, ends.min, ends.max});
  }
  std::ranges::sort(varying, {}, &Response::invariant);
  constexpr double kReach = 20 * kCopyTolerance;  // more than the tolerance can move an invariant
  std::vector<Index> copies;
  for (Index col = 0; !varying.empty() && col < data.x.cols; ++col) {
    const auto x = [&](Code row) { return entry(data.x, row, col); };
    const double own = affine_invariant(x, rows);
    auto other = std::ranges::lower_bound(varying, own - kReach, {}, &Response::invariant);
    for (; other != varying.end() && other->invariant <= own + kReach; ++other) {
      if (!is_linear_copy(x, response(other->index), rows, other->low, other->high)) continue;
      copies.push_back(col);
      break;
    }
  }
  return copies;
}

// Whether the column varies, but not within any class. `firsts` holds a row of each class, or -1.
bool follows_classes(const Dataset& data, Rows rows, Index col, Rows firsts) {
  const auto at = [&](Code row) { return entry(data.x, row, col); };
  return std::ranges::all_of(rows,
                             [&](Code row) { return at(row) == at(firsts[data.labels[row]]); }) &&
         std::ranges::any_of(firsts, [&](Code row) { return row >= 0 && at(row) != at(rows[0]); });
}

std::vector<Index> class_copies(const Dataset& data, Rows rows) {
  std::vector<Index> copies;
  if (std::ssize(rows) < 2 * data.classes) return copies;
  Codes firsts(data.classes, -1);
  for (Code row : rows) firsts[data.labels[row]] = row;
  for (Index col = 0; col < data.x.cols; ++col) {
    if (follows_classes(data, rows, col, firsts)) copies.push_back(col);
  }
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
  found.response_copies = data.has_classes() ? class_copies(data, rows) : linear_copies(data, rows);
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
