#include "pls/rank_one.hpp"

#include <cmath>

#include "support/leading.hpp"

namespace latentcv {
namespace {

using ConstMap = Eigen::Map<const Matrix>;

// A column per index of `mode`.
Matrix unfold(const Vector& values, std::span<const Index> shape, Index mode) {
  const Index extent = shape[mode];
  const Index after =
      std::accumulate(shape.begin() + mode + 1, shape.end(), Index{1}, std::multiplies());
  Matrix unfolded(values.size() / extent, extent);
  for (Index before = 0; before * after < unfolded.rows(); ++before) {
    unfolded.middleRows(before * after, after) =
        ConstMap(values.data() + before * extent * after, after, extent);
  }
  return unfolded;
}

// Updates each vector in turn from the newest values of the others, and returns the largest move.
double sweep(const Vector& values, std::vector<Vector>& modes) {
  double moved = 0;
  Vector rest, next;
  for (std::size_t j = 0; j < modes.size(); ++j) {
    const Vector& left = j == 0 ? values : rest;
    const ConstMap slab(left.data(), left.size() / modes[j].size(), modes[j].size());
    next = slab.transpose() * outer_product(std::span(modes).subspan(j + 1));
    // A start that is orthogonal to the array keeps its vector, and the others move it on.
    if (next.norm() > 0) {
      next.normalize();
      moved = std::max(moved, (next - modes[j]).norm());
      modes[j] = next;
    }
    rest = (slab * modes[j]).eval();
  }
  return moved;
}

}  // namespace

Vector outer_product(std::span<const Vector> modes) {
  Vector product = Vector::Ones(1);
  for (const Vector& mode : modes) {
    Vector longer(product.size() * mode.size());
    for (Index i = 0; i < product.size(); ++i)
      longer.segment(i * mode.size(), mode.size()) = product[i] * mode;
    product = std::move(longer);
  }
  return product;
}

RankOne rank_one(const Vector& values, std::span<const Index> shape, Index most_sweeps,
                 double tolerance) {
  RankOne found;
  if (shape.size() == 1) {
    found.modes = {values.normalized()};
  } else if (shape.size() == 2) {
    const ConstMap matrix(values.data(), shape[1], shape[0]);
    const Vector first = leading_right(matrix).vector;
    found.modes = {first, (matrix * first).normalized()};
  } else {
    for (Index mode = 0; mode < std::ssize(shape); ++mode)
      found.modes.push_back(leading_right(unfold(values, shape, mode)).vector);
    double moved = 1;
    for (; found.sweeps < most_sweeps && !(moved < tolerance); ++found.sweeps)
      moved = sweep(values, found.modes);
    found.converged = moved < std::max(tolerance, 1e-14);
  }
  return found;
}

}  // namespace latentcv
