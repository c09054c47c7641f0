#include "support/factorisations.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace latentcv {

Matrix triangular_factor(Matrix matrix, Team& team) {
  // Eigen's blocked algorithm, opened up so that threads share each update and it can be cancelled.
  constexpr Index kBlock = 32, kSlice = 96;
  const Index rank = std::min(matrix.rows(), matrix.cols());
  for (Index first = 0; first < rank; first += kBlock) {
    const Index width = std::min(kBlock, rank - first), height = matrix.rows() - first;
    Eigen::Ref<Matrix> block = matrix.block(first, first, height, width);
    const Eigen::HouseholderQR<Eigen::Ref<Matrix>> qr(block);
    const Index rest = matrix.cols() - first - width;
    team.parallel_for(
        ceil_div(rest, kSlice),
        [&](Index slice) {
          const Index done = slice * kSlice;
          auto target =
              matrix.block(first, first + width + done, height, std::min(kSlice, rest - done));
          Eigen::internal::apply_block_householder_on_the_left(target, block, qr.hCoeffs(), false);
        },
        1e-10 * height * width * rest);
    team.checkpoint();
  }
  return matrix.topRows(rank).triangularView<Eigen::Upper>();
}

Orthogonalised orthogonalise(Matrix matrix) {
  const Eigen::HouseholderQR<Eigen::Ref<Matrix>> qr(matrix);
  Matrix q = Matrix::Identity(matrix.rows(), matrix.cols());
  q.applyOnTheLeft(qr.householderQ());
  return {std::move(q), matrix.topRows(matrix.cols()).triangularView<Eigen::Upper>()};
}

Tridiagonal tridiagonalise(const Eigen::Ref<const Matrix>& symmetric) {
  // Householder reflections square the entries.
  const double largest = symmetric.cwiseAbs().maxCoeff(), scale = largest > 0 ? largest : 1;
  const Eigen::Tridiagonalization<Matrix> form(symmetric / scale);
  return {form.matrixQ(), scale * form.diagonal(), scale * form.subDiagonal()};
}

}  // namespace latentcv
