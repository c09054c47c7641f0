#include "fpca/basis.hpp"

#include <cmath>

#include "data/outer_products.hpp"
#include "data/table_products.hpp"
#include "linalg/factorisations.hpp"

namespace latentcv::fpca {
namespace {

// Whether V' V is the identity to rounding, judged by its product with a vector of ones.
bool is_orthonormal(const Matrix& vectors) {
  constexpr double kRounding = 1e-13;
  const Vector total = vectors * Vector::Ones(vectors.cols());
  return (((vectors.transpose() * total).array() - 1).abs() < kRounding).all();
}

PackedSymmetric remaining_square(const Shifted& z, Rows rows, Side side, const Matrix& removed,
                                 Team& team) {
  const Index n = std::ssize(rows), p = z.table.cols, size = side == Side::curves ? n : p;
  const auto load = [&](Index first, Index count, double* out, Index stride) {
    if (side == Side::curves) return load_columns(z, rows, first, count, out, stride);
    load_rows(z, RowSet(rows).part(first, count), 0, p, out, stride);
  };
  const Matrix lower = sum_of_squares(size, n + p - size, load, removed, team);
  return {size, [&](Index j, double* out) { std::copy_n(&lower(j, j), size - j, out + j); }, team};
}

// From a row per training curve to one per row of X, which adds up a curve that repeats.
Matrix by_row_of_x(const Training& training, const Eigen::Ref<const Matrix>& values) {
  Matrix spread = Matrix::Zero(padded_stride(training.x.rows), values.cols());
  for (Index k = 0; k < values.cols(); ++k) {
    for (Index i = 0; i < training.size(); ++i) spread(training.rows[i], k) += values(i, k);
  }
  return spread;
}

void append(Eigenpairs& known, const Eigenpairs& more) {
  const Index count = known.count() + more.count();
  known.values.conservativeResize(count);
  known.vectors.conservativeResize(more.vectors.rows(), count);
  known.values.tail(more.count()) = more.values;
  known.vectors.rightCols(more.count()) = more.vectors;
}

}  // namespace

Vector orient(Matrix& weights) {
  Vector signs(weights.cols());
  for (Index k = 0; k < weights.cols(); ++k) {
    auto column = weights.col(k);
    // Asking Eigen for the position would take one entry at a time.
    const double largest = column.cwiseAbs().maxCoeff();
    const double* entry = column.data();
    while (std::abs(*entry) < largest) ++entry;
    signs[k] = *entry < 0 ? -1 : 1;
    if (*entry < 0) column = -column;
  }
  return signs;
}

Centring centre(const Training& training, Team& team) {
  const Grid& grid = training.grid;
  const auto n = static_cast<double>(training.size());
  Basis basis;
  basis.scales.setOnes(grid.channels);
  basis.mean = typical_row(training.x, training.rows);
  const Matrix stacked =
      TableProducts(training.x, basis.mean, true, team)
          .column_sums(by_row_of_x(training, Vector::Ones(training.size())), team);
  const auto sums =
      Eigen::Map<const Matrix>(stacked.data(), stacked.rows() / 2, 2).topRows(training.x.cols);
  basis.mean += sums.col(0) / n;
  basis.spreads = (sums.col(1) - sums.col(0).cwiseAbs2() / n).cwiseMax(0);
  const Vector weights = grid.roots.cwiseAbs2(), spreads = basis.spreads.cwiseProduct(weights);
  // A column cannot hold more rounding than it has spread: a constant one has none, however large.
  const Vector levels = n * basis.mean.cwiseAbs2().cwiseProduct(weights);
  const auto spread_within = [&](double share) {
    return grid.channel_sums(spreads.cwiseMin(square(share) * levels));
  };
  const Vector spread = grid.channel_sums(spreads), rounding = spread_within(kFlat),
               flat = spread_within(flat_channel(training.size()));
  double noise = 0;
  for (Index c = 0; c < grid.channels; ++c) {
    if (training.scale_channels) {
      if (!(spread[c] > flat[c])) {
        throw std::invalid_argument(
            "Channel " + std::to_string(c) + " of X is the same in all " +
            std::to_string(training.size()) +
            " curves of a training set, so scaling=\"dimension_sd\" would divide it by zero. Drop "
            "that channel, or use scaling=\"none\".");
      }
      basis.scales[c] = std::sqrt(spread[c] / n);
    }
    basis.total += spread[c] / square(basis.scales[c]);
    noise += rounding[c] / square(basis.scales[c]);
  }
  basis.factors = grid.factors(basis.scales);
  return {std::move(basis), std::sqrt(noise)};
}

Eigenpairs extend_eigenpairs(const Training& training, const Centring& centring, Side side,
                             Eigenpairs known, Index count, Team& team) {
  const Shifted z = centring.basis.scaled(training.x);
  const Index n = training.size(), p = training.x.cols;
  count = std::min({count, n - 1, p});
  const auto negligible = [&](double value) {
    const double first = known.count() > 0 ? std::sqrt(known.values[0]) : 0;
    return !(value > square(1.01 * centring.noise + kEpsilon * std::max(n, p) * first));
  };
  while (known.count() < count) {
    const PackedSymmetric rest = remaining_square(z, training.rows, side, known.vectors, team);
    if (negligible(rest.trace())) break;
    const Eigenpairs more =
        resolved_eigenpairs(rest, known.vectors, count - known.count(), {rest.diagonal()}, team);
    if (more.count() == 0) break;
    append(known, more);
  }
  Index rank = 0;
  while (rank < known.count() && !negligible(known.values[rank])) ++rank;
  known.values.conservativeResize(rank);
  known.vectors.conservativeResize(side == Side::curves ? n : p, rank);
  return known;
}

Matrix weights_of_curves(const Training& training, const Basis& basis, Matrix vectors, Team& team) {
  const Index p = training.x.cols;
  vectors.array().rowwise() *= basis.squares.array().rsqrt().transpose();
  Matrix scaled = large_matrix(p, vectors.cols());
  scaled.noalias() =
      basis.factors.asDiagonal() * TableProducts(training.x, basis.mean, true, team)
                                       .transposed_times(by_row_of_x(training, vectors), team)
                                       .topRows(p);
  if (is_orthonormal(scaled)) return scaled;
  // Z' magnifies what a later vector holds of the earlier ones, which this takes out again.
  return orthogonalise(std::move(scaled), team).q;
}

Basis decompose(const Training& training, Centring centring, Side side, Eigenpairs known,
                Index count, Team& team) {
  auto [values, vectors] =
      extend_eigenpairs(training, centring, side, std::move(known), count, team);
  Basis basis = std::move(centring.basis);
  basis.squares = std::move(values);
  if (side == Side::columns || basis.squares.size() == 0) {
    basis.weights = std::move(vectors);
    basis.weights.conservativeResize(training.x.cols, basis.squares.size());
  } else {
    basis.weights = weights_of_curves(training, basis, std::move(vectors), team);
  }
  orient(basis.weights);
  return basis;
}

}  // namespace latentcv::fpca
