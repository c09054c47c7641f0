#include "fpca/passes.hpp"

namespace latentcv::fpca {

Matrix padded_transpose(const Eigen::Ref<const Matrix>& matrix) {
  Matrix transpose = Matrix::Zero(padded(matrix.cols()), matrix.rows());
  transpose.topRows(matrix.cols()) = matrix.transpose();
  return transpose;
}

Matrix column_sums(const Shifted& x, Rows rows, Team& team) {
  constexpr Index kRows = 16, kCols = 192;
  const Index n = std::ssize(rows), cols = x.table.cols;
  const Index step = kRows * ceil_div(1 << 14, cols);
  Matrix sums(cols, 2);
  const auto add_chunk = [&](Index chunk, Matrix& part) {
    const RowSet mine = RowSet(rows).part(chunk * step, step);
    Matrix tile(kCols, kRows);
    for (Index row = 0; row < mine.count; row += kRows) {
      const RowSet few = mine.part(row, kRows);
      for (Index col = 0; col < cols; col += kCols) {
        const Index width = std::min(kCols, cols - col);
        load_rows(x, few, col, width, tile.data(), kCols);
        for (Index i = 0; i < few.count; ++i) {
          part.col(0).segment(col, width) += tile.col(i).head(width);
          part.col(1).segment(col, width) += tile.col(i).head(width).cwiseAbs2();
        }
      }
    }
  };
  team.parallel_sum(ceil_div(n, step), sums, add_chunk, 6e-10 * n * cols);
  return sums;
}

Matrix sum_of_squares(Index size, Index count, const LoadVectors& load, const Matrix& removed,
                      Team& team) {
  constexpr Index kDepth = 192, kBand = 2 * kStrip, kPiece = 24;
  const Index stride = skewed(size), known = removed.cols(), bands = ceil_div(size, kBand);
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
          1e-9 * size * width);
      team.parallel_for(
          bands,
          [&](Index task) {
            const Index top = (bands - 1 - task) * kBand;  // The longest bands start first.
            add_lower_square(top, std::min(size, top + kBand), size, width, {panel.data(), stride},
                             {part.data(), stride});
          },
          2.5e-11 * size * size * width);
      team.checkpoint();
    }
  };
  Matrix total(stride, size);
  team.parallel_sum(ceil_div(count, run), total, add_run, 2.5e-11 * size * (size + 40) * count);
  return total;
}

Matrix combine_rows(const Shifted& x, Rows rows, const Matrix& weights, Team& team) {
  constexpr Index kRows = 32, kCols = 240, kStride = skewed(kCols);
  const Index n = std::ssize(rows), cols = x.table.cols, count = weights.cols();
  Matrix combined(cols, count);
  const auto combine_panel = [&](Index panel) {
    const Index first = panel * kCols, width = std::min(kCols, cols - first);
    Matrix tile = Matrix::Zero(kStride, kRows), sums = Matrix::Zero(kStride, count);
    for (Index row = 0; row < n; row += kRows) {
      const RowSet few = RowSet(rows).part(row, kRows);
      load_rows(x, few, first, width, tile.data(), kStride);
      multiply(width, count, few.count, {tile.data(), kStride}, {weights.data() + row, 1, n},
               {sums.data(), kStride}, Write::add);
    }
    combined.middleRows(first, width) = sums.topRows(width);
  };
  team.parallel_for(ceil_div(cols, kCols), combine_panel, 5e-11 * n * cols * (count + 8));
  return combined;
}

}  // namespace latentcv::fpca
