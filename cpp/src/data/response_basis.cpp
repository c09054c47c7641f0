#include "data/response_basis.hpp"

#include <cmath>

#include "data/dataset.hpp"
#include "linalg/factorisations.hpp"

namespace latentcv {
namespace {

// A typical value serves as the origin only within this factor of the smallest response, whose
// digits it would otherwise take.
constexpr double kHarmlessOffset = 1e3;

Matrix helmert_contrasts(Index classes) {
  Matrix basis = Matrix::Zero(classes, std::max<Index>(classes - 1, 1));
  for (Index k = 1; k < classes; ++k) {
    const double entry = 1 / std::sqrt(static_cast<double>(k * (k + 1)));
    basis.col(k - 1).head(k).setConstant(-entry);
    basis(k, k - 1) = static_cast<double>(k) * entry;
  }
  return basis;
}

// A typical value, or zero if that dwarfs some rows: it may then come from a wild held-out fold,
// and would round away the digits of the rows that train.
Vector harmless_centre(const ConstRowMap& y) {
  const Vector typical = typical_row(Table::row_major(y.data(), y.rows(), y.cols()), {0, y.rows()});
  Vector smallest = typical.cwiseAbs();
  if (y.cols() == 1) {
    smallest[0] = std::min(smallest[0], ConstVectorMap(y.data(), y.rows()).cwiseAbs().minCoeff());
  } else {
    for (const auto row : y.rowwise()) smallest = smallest.cwiseMin(row.cwiseAbs().transpose());
  }
  return (typical.array().abs() <= kHarmlessOffset * smallest.array()).select(typical, 0);
}

}  // namespace

ResponseBasis::ResponseBasis(const Dataset& data, bool centred, bool reduced, Team& team)
    : centred(centred) {
  const Index q = data.responses;
  require(q > 0, "This model needs a y.");
  offset.setZero(q);
  if (data.has_classes()) {
    require_memory(24.0 * q * q, std::to_string(q) + " classes",
                   "Use a regressor for a continuous y.");
    labels_ = data.labels.data();
    own_ = basis = centred ? helmert_contrasts(q) : Matrix::Identity(q, q);
    if (centred) offset.setConstant(1 / static_cast<double>(q));
  } else {
    if (centred) offset = harmless_centre(data.y_matrix());
    if (!reduced) {
      values_ = data.y.data();
      width = q;
      origin = offset;
      return;
    }
    // Largest first, so that each response is rounded on its own scale and a constant stays exact.
    Vector sizes = Vector::Zero(q);
    for (Index row = 0; row < data.rows; ++row)
      sizes += (data.y_matrix().row(row).transpose() - offset).cwiseAbs2();
    Codes order = first_codes(q);
    std::ranges::stable_sort(order, [&](Code a, Code b) { return sizes[a] > sizes[b]; });
    Matrix sorted = large_matrix(q, data.rows);
    for (Index row = 0; row < data.rows; ++row)
      sorted.col(row) = (data.y_matrix().row(row).transpose() - offset)(order);
    const Orthogonalised factors = orthogonalise(std::move(sorted), team);
    basis = large_matrix(q, data.rows);
    for (Index col = 0; col < data.rows; ++col) {
      for (Index k = 0; k < q; ++k)
        basis(order[k], col) = sizes[order[k]] > 0 ? factors.q(k, col) : 0;
    }
    own_ = factors.r.transpose();
  }
  values_ = own_.data();
  width = own_.cols();
  origin.setZero(width);
}

void ResponseBasis::gather(Rows y_rows, const double* about, Eigen::Ref<Matrix> out) const {
  constexpr Index kRows = 256;
  for (Index first = 0; first < std::ssize(y_rows); first += kRows) {
    const Index last = std::min(first + kRows, std::ssize(y_rows));
    for (Index k = 0; k < width; ++k) {
      double* column = out.col(k).data();
      const double* values = values_ + k;
      const double centre = about[k];
      if (labels_) {
        for (Index i = first; i < last; ++i)
          column[i] = values[labels_[y_rows[i]] * width] - centre;
      } else {
        for (Index i = first; i < last; ++i) column[i] = values[y_rows[i] * width] - centre;
      }
    }
  }
}

Vector ResponseBasis::reduce(const Vector& mean) const {
  return basis.size() == 0 ? Vector(mean - offset) : Vector(basis.transpose() * (mean - offset));
}

Matrix ResponseBasis::expand(const Eigen::Ref<const Matrix>& rows) const {
  if (basis.size() == 0) return rows;
  return rows * basis.transpose();
}

}  // namespace latentcv
