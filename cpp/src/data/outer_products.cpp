#include "data/outer_products.hpp"

#include "data/square_matrix.hpp"

namespace latentcv {

Matrix padded_transpose(const Eigen::Ref<const Matrix>& matrix) {
  Matrix transpose = Matrix::Zero(padded(matrix.cols()), matrix.rows());
  transpose.topRows(matrix.cols()) = matrix.transpose();
  return transpose;
}

Matrix sum_of_squares(Index size, Index count, const LoadVectors& load, const Matrix& removed,
                      Team& team) {
  constexpr Index kDepth = 192, kPiece = 24;
  const Index stride = padded_stride(size), known = removed.cols();
  // Threads take runs of vectors if each can afford a sum of its own, and else bands of one sum.
  const Index run = size <= 400 ? 8 * kDepth : count;
  const Matrix across = padded_transpose(removed), back = padded_transpose(-removed.transpose());
  const auto prepare = [&](Index first, Index width, double* vectors) {
    load(first, width, vectors, stride);
    if (known == 0) return;
    Matrix parts(across.rows(), width);
    multiply(known, width, size, {across.data(), across.rows()}, {vectors, 1, stride},
             {parts.data(), parts.rows()});
    multiply(size, width, known, {back.data(), back.rows()}, {parts.data(), 1, parts.rows()},
             {vectors, stride}, Write::add);
  };
  const auto add_run = [&](Index chunk, Matrix& part) {
    const Index end = std::min(count, (chunk + 1) * run);
    Matrix panel = Matrix::Zero(stride, std::min(kDepth, count));
    for (Index first = chunk * run; first < end; first += kDepth) {
      const Index width = std::min(kDepth, end - first);
      team.parallel_for(
          ceil_div(width, kPiece),
          [&](Index piece) {
            const Index done = piece * kPiece;
            prepare(first + done, std::min(kPiece, width - done), &panel(0, done));
          },
          kRates.step * size * width);
      add_square(size, width, {panel.data(), stride}, {part.data(), stride}, team);
    }
  };
  Matrix total(stride, size);
  team.parallel_sum(ceil_div(count, run), total, add_run,
                    2 * kRates.flop * size * (size + 40) * count);
  return total;
}

}  // namespace latentcv
