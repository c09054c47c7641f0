#include "linalg/factorisations.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>

#include "support/memory.hpp"

namespace latentcv {

namespace {

// Eigen's blocked algorithm, opened up so that threads share each update and it can be cancelled.
constexpr Index kBlock = 32;

// Applies a block of reflections, or with `forward` its inverse.
void reflect(Eigen::Ref<Matrix> target, const Eigen::Ref<Matrix>& block, const Vector& coefficients,
             bool forward, Team& team) {
  constexpr Index kSlice = 96;
  team.parallel_for(
      ceil_div(target.cols(), kSlice),
      [&](Index slice) {
        auto part =
            target.middleCols(slice * kSlice, std::min(kSlice, target.cols() - slice * kSlice));
        apply_block_householder_on_the_left(part, block, coefficients, forward);
      },
      8 * kRates.flop * target.size() * block.cols());
  team.checkpoint();
}

// Leaves R above the reflections, and returns the coefficients of each block of them.
std::vector<Vector> triangularise(Matrix& matrix, Team& team) {
  const Index rank = std::min(matrix.rows(), matrix.cols());
  std::vector<Vector> coefficients;
  for (Index first = 0; first < rank; first += kBlock) {
    const Index width = std::min(kBlock, rank - first), height = matrix.rows() - first;
    Eigen::Ref<Matrix> block = matrix.block(first, first, height, width);
    coefficients.push_back(Eigen::HouseholderQR<Eigen::Ref<Matrix>>(block).hCoeffs());
    reflect(matrix.bottomRightCorner(height, matrix.cols() - first - width), block,
            coefficients.back(), false, team);
  }
  return coefficients;
}

}  // namespace

Matrix triangular_factor(Matrix matrix, Team& team) {
  triangularise(matrix, team);
  return matrix.topRows(std::min(matrix.rows(), matrix.cols())).triangularView<Eigen::Upper>();
}

Orthogonalised orthogonalise(Matrix matrix, Team& team) {
  const std::vector<Vector> coefficients = triangularise(matrix, team);
  Matrix q = large_matrix(matrix.rows(), matrix.cols());
  q.setIdentity();
  for (Index block = std::ssize(coefficients) - 1; block >= 0; --block) {
    const Index first = block * kBlock, height = matrix.rows() - first;
    reflect(q.bottomRightCorner(height, q.cols() - first),
            matrix.block(first, first, height, coefficients[block].size()), coefficients[block],
            true, team);
  }
  return {std::move(q), matrix.topRows(matrix.cols()).triangularView<Eigen::Upper>()};
}

Orthogonalised orthogonalise(Matrix matrix) {
  const Eigen::HouseholderQR<Eigen::Ref<Matrix>> qr(matrix);
  Matrix q = Matrix::Identity(matrix.rows(), matrix.cols());
  q.applyOnTheLeft(qr.householderQ());
  return {std::move(q), matrix.topRows(matrix.cols()).triangularView<Eigen::Upper>()};
}

Eigenpairs symmetric_eigenpairs(const Matrix& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues().reverse(), solver.eigenvectors().rowwise().reverse()};
}

}  // namespace latentcv
