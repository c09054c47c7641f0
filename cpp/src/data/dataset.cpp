#include "data/dataset.hpp"

#include <bit>
#include <cmath>

#include "support/random.hpp"

namespace latentcv {
namespace {

Index checked_columns(std::span<const double> values, Index rows, const std::string& name,
                      bool is_response = false) {
  if (std::ssize(values) % rows != 0)
    throw std::invalid_argument(name + " needs one row per row of X.");
  const Index cols = std::ssize(values) / rows;
  const double size = ConstVectorMap(values.data(), std::ssize(values)).lpNorm<1>();
  if (is_response && size > 0 && size < 1e-50) {
    throw std::invalid_argument(
        "Every value of " + name +
        " is under 1e-50, and its products could vanish. Change the units.");
  }
  if (size <= 1e50) return cols;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (std::abs(values[i]) <= 1e50) continue;
    throw std::invalid_argument(name + " is not finite, or exceeds 1e50 in magnitude, at row " +
                                std::to_string(i / cols) + ". Correct it, or change the units.");
  }
  return cols;
}

void check_codes(Rows codes, Index rows, Index limit, const std::string& name) {
  bool valid = codes.empty() || std::ssize(codes) == rows;
  for (Code code : codes) valid &= code >= 0 && code < limit;
  if (!valid) throw std::invalid_argument(name + " needs one code, counted from 0, per row of X.");
}

std::uint64_t hash_of(double value) {
  return Random::mix(std::bit_cast<std::uint64_t>(value + 0.0));
}

}  // namespace

Dataset::Dataset(Inputs inputs) : Inputs(std::move(inputs)), rows(x.rows) {
  require(rows >= 1 && rows <= std::numeric_limits<Code>::max(), "X must have 1 to 2^31 - 1 rows.");
  if (x.data) predictors.emplace(x, shape);
  require(labels.empty() == (classes == 0) && (labels.empty() || y.empty()),
          "Give either y, or labels with their number of classes.");
  require(classes <= std::max<Index>(rows, 1 << 16), "There are far more classes than rows.");
  check_codes(labels, rows, classes, "labels");
  check_codes(groups, rows, rows, "groups");
  check_codes(strata, rows, std::max<Index>(rows, classes), "strata");
  responses = has_classes() ? classes : checked_columns(y, rows, "y", true);
  extras = checked_columns(y_extra, rows, "y_extra");
  n_covariates = checked_columns(covariates, rows, "covariates");
  require(checked_columns(weights, rows, "sample_weight") <= 1 &&
              std::ranges::all_of(weights, [](double weight) { return weight >= 0; }),
          "sample_weight needs one weight, at least 0, per row of X.");
}

const Steering& Dataset::steering(bool centred, bool pays, Team& team) const {
  const std::lock_guard lock(guard_);
  const bool reduced = pays && !has_classes() && responses > rows + rows / 4;
  auto& steering = steerings_[centred][reduced];
  if (!steering) steering.emplace(*this, centred, reduced, team);
  return *steering;
}

Data::Data(Inputs inputs) : dataset_(std::make_shared<Dataset>(std::move(inputs))) {}

Array<Index> Data::duplicates() const {
  Array<Index> pairs({0, 2});
  if (!dataset_->predictors) return pairs;
  const Table& table = dataset_->x;
  Team team(1, {});
  const Vector& prints = dataset_->predictors->scan(team);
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
    Eigen::internal::prefetch(
        &slots[hash_of(prints[std::min<Index>(row + 32, table.rows - 1)]) & mask]);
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
  for (double print : dataset_->predictors->scan(team)) hash = hash * 31 + hash_of(print);
  return hash;
}

}  // namespace latentcv
