// Eigen's dense types under short names, and a few helpers that every file uses.
#pragma once

#include <Eigen/Core>
#include <limits>
#include <string>
#include <utility>

#include "latentcv/types.hpp"

namespace latentcv {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using VectorMap = Eigen::Map<Vector>;
using ConstVectorMap = Eigen::Map<const Vector>;
using ConstRowMap = Eigen::Map<const RowMatrix>;
using Rows = std::span<const Code>;

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

constexpr double square(double value) { return value * value; }
constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }

/// The standard deviation, as a share of the mean, up to which `rows` values count as constant. An
/// imputed mean of equal values is off by about this much.
constexpr double constant_tolerance(Index rows) {
  return static_cast<double>(rows > 2 ? rows : 2) * kEpsilon;
}

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline Codes first_codes(Index count) {
  Codes codes(count);
  std::iota(codes.begin(), codes.end(), 0);
  return codes;
}

}  // namespace latentcv
