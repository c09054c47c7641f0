#include "pls/blocks.hpp"

#include "data/projection.hpp"
#include "support/buckets.hpp"

namespace latentcv {
namespace {

Table columns_of(Table table, Index first, Index count) {
  if (table.col_starts) {
    table.col_starts += first;
  } else {
    table.data = with_values(
        table, [&](auto* values) -> const void* { return values + table.col_start(first); });
  }
  table.cols = count;
  return table;
}

}  // namespace

void write_blocks(const MultiblockPls& options, Lane lane, const Matrix& weights,
                  const Eigen::Ref<const Matrix>& scores, const Vector& explained, State& state,
                  Team& team) {
  const Predictors& x = lane.config().source.x;
  const Fold& fold = lane.fold();
  const Codes blocks = x.by_column(options.blocks);
  const Index n_blocks = options.n_blocks, count = weights.cols(), n = x.table.rows;
  Matrix importance = Matrix::Zero(n_blocks, count);
  for (Index col = 0; col < x.table.cols; ++col)
    importance.row(blocks[col]) += weights.row(col).cwiseAbs2();
  state["block_importance"] = to_array(importance);
  state["block_totals"] = to_array(count ? Vector(importance * explained / explained.sum())
                                         : Vector::Constant(n_blocks, kNaN));
  Vector scales = Vector::Ones(n_blocks);
  scales.head(lane.columns().block_scales.size()) = lane.columns().block_scales;
  state["block_scales"] = to_array(scales);

  Vector row_weights = Vector::Zero(n);
  for (Index i = 0; i < fold.n_train; ++i) row_weights[fold.x_rows[i]] = fold.weight(i);
  require_memory(16.0 * n * n_blocks * count, "The block scores", "Use fewer blocks.");
  const Matrix weighted = row_weights.asDiagonal() * scores;
  const Buckets members(blocks);
  Matrix block_scores = large_matrix(n, n_blocks * count);
  for (Index block = 0; block < n_blocks && count > 0; ++block) {
    auto out = block_scores.middleCols(block * count, count);
    const Rows cols = block < members.size() ? members[block] : Rows();
    if (cols.empty()) {
      out.setZero();
      continue;
    }
    const Eigen::ArrayXd lengths = importance.row(block).cwiseSqrt();
    const Eigen::RowVectorXd to_unit = (lengths > 0).select(lengths.inverse(), 0).transpose();
    // Only the columns from the block's first to its last are read.
    const Index first = cols.front(), width = cols.back() + 1 - first;
    RowMatrix own = RowMatrix::Zero(width, count);
    for (Code col : cols) own.row(col - first) = weights.row(col).cwiseProduct(to_unit);
    const Table part = columns_of(x.table, first, width);
    out = project_in_place({part, &lane.columns().mean[first], &lane.columns().factor[first]},
                           {own.data(), width, count}, team);
    // Each block score loses its part along the earlier super scores.
    for (Index k = 1; k < count; ++k) {
      const Vector overlaps = weighted.leftCols(k).transpose() * out.col(k);
      out.col(k).noalias() -= scores.leftCols(k) * overlaps;
    }
  }
  state["block_scores"] = to_rows(block_scores);
}

}  // namespace latentcv
