// A whole set as its moments. A curve's coordinates are its values less the mean.
#include "data/table_products.hpp"
#include "fpca/shared_products.hpp"
#include "fpca/whole_set.hpp"
#include "support/precision.hpp"

namespace latentcv::fpca {
namespace {

Codes one_cell(Index size, Rows rows) {
  Codes cells(size, -1);
  for (Code row : rows) cells[row] = 0;
  return cells;
}

class WholeMoments final : public WholeSet {
 public:
  WholeMoments(const Predictors& x, const Grid& grid, bool scale_channels, Rows rows, Index count,
               Team& team)
      : x_(x.table),
        grid_(grid),
        scale_channels_(scale_channels),
        count_(count),
        moments_(x, grid, one_cell(x_.rows, rows), team),
        shift_(x.shift(true)),
        size_(static_cast<double>(rows.size())),
        mean_(shift_ + moments_.sums(first_codes(1)) / size_) {}

  Matrix coordinates(Rows rows, Team&) const override {
    Matrix values(x_.cols, std::ssize(rows));
    load_rows({x_, mean_.data()}, rows, 0, x_.cols, values.data(), x_.cols);
    return values;
  }

  Matrix products(const Matrix& values, Team& team) const override {
    return TableProducts(x_, mean_, true, team).transposed_times(values, team).topRows(x_.cols);
  }

  std::optional<Downdated> without(Rows left_out, Matrix own, Team& team) const override {
    auto fit = moments_.fit_without({x_, grid_, scale_channels_, left_out}, count_, team);
    if (!fit || fit->second.count() < count_) return {};
    Basis basis = std::move(fit->first.basis);
    basis.squares = std::move(fit->second.values);
    basis.weights = std::move(fit->second.vectors);
    const double rounded_at =
        basis.total + (basis.factors.asDiagonal() * own).squaredNorm() +
        size_ * (basis.mean - shift_).cwiseProduct(basis.factors).squaredNorm();
    const bool resolves = basis.squares.minCoeff() > precision::kSquaredResolution * rounded_at;
    Eigenpairs pairs{basis.squares, basis.factors.asDiagonal() * basis.weights};
    return Downdated{left_out, std::move(own), std::move(pairs), resolves, std::move(basis)};
  }

  Matrix scores(const Downdated& fit, Rows rows, Team& team) const override {
    return fit.basis->scores(x_, rows, team);
  }

  Basis basis(const Downdated& fit, Team&) const override { return *fit.basis; }

 private:
  const Table& x_;
  const Grid& grid_;
  const bool scale_channels_;
  const Index count_;
  const CellMoments moments_;
  const Vector& shift_;
  const double size_;
  const Vector mean_;
};

}  // namespace

std::unique_ptr<WholeSet> whole_moments(const Predictors& x, const Grid& grid, bool scale_channels,
                                        Rows rows, Index count, Team& team) {
  return std::make_unique<WholeMoments>(x, grid, scale_channels, rows, count, team);
}

}  // namespace latentcv::fpca
