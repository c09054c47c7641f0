#include "fpca/summed.hpp"

#include "support/precision.hpp"

namespace latentcv::fpca {
namespace {

double origin_of(const Dataset& data) {
  return typical_row(Table::row_major(data.y.data(), data.rows, 1), {0, data.rows})[0];
}

}  // namespace

Matrix response_sums(const Predictors& x, const Dataset& data, const Draw& draw,
                     const CellMoments& moments, Team& team) {
  const Index n = data.rows, p = x.table.cols;
  const double origin = origin_of(data);
  Vector y(n);
  for (Index row = 0; row < n; ++row)
    y[draw.x_of.empty() ? row : draw.x_of[row]] =
        data.y[draw.y_of.empty() ? row : draw.y_of[row]] - origin;
  const Shifted shifted{x.table, x.shift(true).data()};
  constexpr Index kRows = 16;
  const Index step = kRows * std::max<Index>(256, 2 * moments.cell_count());
  Matrix sums(p + 2, moments.cell_count());
  const auto add_chunk = [&](Index chunk, Matrix& part) {
    Matrix tile = Matrix::Ones(p + 1, kRows);
    for (Index first = chunk * step; first < std::min(n, (chunk + 1) * step); first += kRows) {
      const RowSet rows = RowSet(0, n).part(first, kRows);
      load_rows(shifted, rows, 0, p, tile.data(), p + 1);
      for (Index i = 0; i < rows.count; ++i) {
        const Code cell = moments.cell_of(first + i);
        if (cell < 0) continue;
        part.col(cell).head(p + 1) += y[first + i] * tile.col(i);
        part(p + 1, cell) += square(y[first + i]);
      }
    }
  };
  team.parallel_sum(ceil_div(n, step), sums, add_chunk, 2 * kRates.copy * n * p);
  return sums;
}

std::optional<SummedDesign> SummedDesign::of(const Predictors& x, const Fold& fold,
                                             const Basis& basis, const CellMoments& moments,
                                             Team& team) {
  const auto n = static_cast<double>(fold.n_train);
  Codes cells = moments.cells_in(fold.x_train());
  Vector offset = moments.sums(cells) / n;
  const double shifted_total = basis.total + n * offset.cwiseProduct(basis.factors).squaredNorm();
  if (!(basis.squares.minCoeff() > precision::kSquaredResolution * shifted_total)) return {};
  Matrix weights = basis.factors.asDiagonal() * basis.weights *
                   (n / basis.squares.array()).sqrt().matrix().asDiagonal();
  Matrix tested = large_matrix(fold.n_test, 1 + basis.count());
  tested.col(0).setOnes();
  const Vector means = weights.transpose() * offset;
  project_tiles({x.table, x.shift(true).data()}, fold.x_scored().first(fold.n_test), weights, team,
                [&](Index first, const auto& tile) {
                  tested.block(first, 1, tile.cols(), tile.rows()) =
                      (tile.colwise() - means).transpose();
                });
  return SummedDesign{fold.n_train, std::move(cells), std::move(offset), std::move(weights),
                      std::move(tested)};
}

std::optional<Path> SummedDesign::fit(const Matrix& sums, const Dataset& data) const {
  const Index p = offset.size();
  Vector means = Vector::Zero(p + 2);
  for (Code cell : cells) means += sums.col(cell);
  means /= static_cast<double>(n_train);
  const double variance = means[p + 1] - square(means[p]);
  if (!(precision::kMostCancellation * variance > means[p + 1])) return {};
  Vector slopes(1 + weights.cols());
  slopes << origin_of(data) + means[p], weights.transpose() * (means.head(p) - means[p] * offset);
  return least_squares_path(slopes, variance, 1, slopes.size());
}

}  // namespace latentcv::fpca
