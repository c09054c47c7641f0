#include "fpca/reconstruction.hpp"

#include "data/projection.hpp"
#include "linalg/cholesky.hpp"

namespace latentcv::fpca {
namespace {

constexpr double kSmallestPivot = 1e-10;
constexpr Index kPanel = 1024;

// One value for each curve of a strip.
using Strip = Eigen::Matrix<double, kStrip, 1>;
using Strips = Eigen::Matrix<double, kStrip, Eigen::Dynamic>;

// Turns the part of each block into the sum of the parts that stay visible while it is scored.
// Adding these, rather than taking the hidden ones from a total, cancels nothing.
template <class Part>
class VisibleSums {
 public:
  VisibleSums(const Blocks& blocks, const Part& zero)
      : blocks_(blocks), before_(blocks.count + 1, zero), after_(blocks.count + 1, zero) {}

  void apply(std::vector<Part>& parts) {
    const Index count = blocks_.count;
    if (!blocks_.hidden) return;
    for (Index b = 0; b < count; ++b) before_[b + 1] = before_[b] + parts[b];
    for (Index b = count - 1; b >= 0; --b) after_[b] = after_[b + 1] + parts[b];
    for (Index b = 0; b < count; ++b) {
      parts[b] = before_[std::max<Index>(b - blocks_.buffer, 0)] +
                 after_[std::min(b + blocks_.buffer + 1, count)];
    }
  }

 private:
  const Blocks& blocks_;
  std::vector<Part> before_, after_;
};

class Reconstruction {
 public:
  Reconstruction(const Table& x, const Grid& grid, const Basis& basis, const Blocks& blocks,
                 Team& team)
      : z_(basis.scaled(x)), basis_(basis), blocks_(blocks), count_(basis.count()) {
    for (Index b = 0; b <= blocks.count; ++b) {
      starts_.push_back(ceil_div(b * grid.points, blocks.count) * grid.channels);
    }
    const Vector units =
        blocks.hidden ? Vector::Ones(grid.channels).eval() : basis.scales.cwiseAbs2().eval();
    column_factors_ = grid.by_column((units / (grid.weights.sum() * grid.channels)).cwiseSqrt());
    if (blocks.hidden) factor_blocks(team);
    predictors_ = large_matrix(count_, x.cols);
    for (Index b = 0; b < blocks.count; ++b) {
      for (Index first = starts_[b]; first < starts_[b + 1]; first += kPanel) {
        team.checkpoint();
        const Index width = std::min(kPanel, starts_[b + 1] - first);
        Matrix part = column_factors_.segment(first, width).asDiagonal() *
                      basis.weights.block(first, 0, width, count_);
        if (blocks.hidden) divide_by_transpose(part, factors_[b]);
        write_rows(part, predictors_.data() + first * count_);
      }
    }
  }

  Index count() const { return count_; }

  // Writes to the rows of `out`, and of `kept` unless it is null, from `place` on.
  void score(RowSet rows, Index place, Matrix& out, Matrix* kept) const {
    const Index p = z_.table.cols;
    const Strips zero = Strips::Zero(kStrip, count_);
    VisibleSums<Strips> visible(blocks_, zero);
    std::vector<Strips> scores(blocks_.count, zero);
    Strips panel = Strips::Zero(kStrip, std::min(p, kPanel)), sums(kStrip, count_ + 1);
    for (Index row = 0; row < rows.count; row += kStrip) {
      const RowSet strip = rows.part(row, kStrip);
      for (Strips& part : scores) part.setZero();
      sweep(strip, panel, true, [&](Index b, Index first, Index width, const double* values) {
        if (count_ == 0) return;
        multiply(kStrip, count_, width, {values, kStrip}, {basis_.weights.data() + first, 1, p},
                 {scores[b].data(), kStrip}, Write::add);
      });
      visible.apply(scores);
      for (Index b = 0; blocks_.hidden && b < blocks_.count; ++b)
        divide_by_transpose(scores[b], factors_[b]);
      sums.setZero();
      sweep(strip, panel, p > kPanel, [&](Index b, Index first, Index width, const double* values) {
        add_residuals(scores[b], first, width, values, sums);
      });
      out.middleRows(place + row, strip.count) = sums.topRows(strip.count).cwiseSqrt();
      if (kept) kept->middleRows(place + row, strip.count) = scores[0].topRows(strip.count);
    }
  }

 private:
  // One Cholesky factor of each block's visible V'V serves every count.
  void factor_blocks(Team& team) {
    factors_.assign(blocks_.count, Matrix::Zero(count_, count_));
    for (Index b = 0; b < blocks_.count; ++b) {
      team.checkpoint();
      const auto part = basis_.weights.middleRows(starts_[b], starts_[b + 1] - starts_[b]);
      for (Index k = 0; k < count_; ++k) {
        factors_[b].col(k).tail(count_ - k).noalias() =
            part.rightCols(count_ - k).transpose() * part.col(k);
      }
    }
    VisibleSums<Matrix>(blocks_, Matrix::Zero(count_, count_)).apply(factors_);
    for (Matrix& factor : factors_) count_ = std::min(count_, cholesky(factor, kSmallestPivot));
  }

  // Calls use(block, first column, width, values) on runs of columns within a block and a panel.
  template <class Use>
  void sweep(RowSet strip, Strips& panel, bool load, const Use& use) const {
    Index block = 0;
    for (Index start = 0; start < z_.table.cols; start += kPanel) {
      const Index end = std::min(z_.table.cols, start + kPanel);
      if (load) load_columns(z_, strip, start, end - start, panel.data(), kStrip);
      for (Index first = start, last; first < end; first = last) {
        last = std::min(end, starts_[block + 1]);
        use(block, first, last - first, &panel(0, first - start));
        block += last == starts_[block + 1];
      }
    }
  }

  // Takes `Few` columns at a time, which then share the loads and stores of the sums.
  template <int Few = 3>
  void add_residuals(const Strips& scores, Index first, Index width, const double* values,
                     Strips& sums) const {
    for (; width >= Few; first += Few, width -= Few, values += Few * kStrip) {
      Strip residuals[Few], total = sums.col(0);
      for (int j = 0; j < Few; ++j) {
        residuals[j] = column_factors_[first + j] * Strip::Map(values + j * kStrip);
        total += residuals[j].cwiseAbs2();
      }
      sums.col(0) = total;
      for (Index k = 0; k < count_; ++k) {
        total = sums.col(k + 1);
        for (int j = 0; j < Few; ++j) {
          residuals[j] -= predictors_(k, first + j) * scores.col(k);
          total += residuals[j].cwiseAbs2();
        }
        sums.col(k + 1) = total;
      }
    }
    if constexpr (Few > 1) add_residuals<1>(scores, first, width, values, sums);
  }

  Shifted z_;
  const Basis& basis_;
  const Blocks& blocks_;
  Index count_;
  std::vector<Index> starts_;
  Vector column_factors_;
  std::vector<Matrix> factors_;
  Matrix predictors_;  // (components, columns)
};

}  // namespace

Blocks::Blocks(const Fpca& options, const Grid& grid)
    : count(std::min(options.gap_blocks, grid.points)), buffer(options.gap_buffer), hidden(true) {
  require(count >= 2 && buffer >= 0, "gap_blocks must be at least 2, and gap_buffer at least 0.");
  if (buffer < count / 2) return;
  throw std::invalid_argument(
      "gap_rmse hides a block with gap_buffer=" + std::to_string(buffer) +
      " more on each side, so it needs over " + std::to_string(2 * buffer + 1) +
      " blocks, but gap_blocks=" + std::to_string(options.gap_blocks) + " on curves of " +
      std::to_string(grid.points) + " points gives " + std::to_string(count) +
      ". Lower gap_buffer, or use metric='integrated_rmse'.");
}

Matrix curve_errors(const Table& x, RowSet rows, const Grid& grid, const Basis& basis,
                    const Blocks& blocks, Team& team, Matrix* scores) {
  const Reconstruction reconstruction(x, grid, basis, blocks, team);
  Matrix errors = large_matrix(rows.count, 1 + reconstruction.count());
  if (scores) *scores = large_matrix(rows.count, reconstruction.count());
  const Index step = kStrip * ceil_div(4096, x.cols);
  team.parallel_for(
      ceil_div(rows.count, step),
      [&](Index task) {
        reconstruction.score(rows.part(task * step, step), task * step, errors, scores);
      },
      kRates.stream * rows.count * x.cols * (basis.count() + 4));
  return errors;
}

}  // namespace latentcv::fpca
