#include "data/square_matrix.hpp"

namespace latentcv {
namespace {

// The most rows of a panel that stay in the cache while its square is formed.
constexpr Index kCachedRows = 1600;

}  // namespace

SquareMatrix::SquareMatrix(Index size, Team& team)
    : size_(size), values_(size * padded_stride(size)) {
  constexpr Index kColumns = 64;
  team.parallel_for(
      ceil_div(size, kColumns),
      [&](Index i) {
        std::fill_n(data() + i * kColumns * stride(),
                    std::min(kColumns, size - i * kColumns) * stride(), 0.0);
      },
      kRates.copy * size * size);
}

void add_square(Index size, Index depth, Columns<const double> panel, Columns<double> out,
                Team& team) {
  constexpr Index kBand = 2 * kStrip;
  // Whole bands are the most efficient while the panel stays in the cache. Many threads need more
  // and evener pieces.
  const Index bands = ceil_div(size, kBand);
  const Index wanted = std::max(size > kCachedRows ? ceil_div(size, 4 * kBand) : 1,
                                ceil_div(4 * (team.threads() - 1), bands));
  const Index pieces = std::min(wanted, bands), width = ceil_div(bands, pieces) * kBand;
  team.parallel_for(
      bands * pieces,
      [&](Index task) {
        const Index top = (bands - 1 - task % bands) * kBand,
                    left = task / bands * width;  // The longest start first.
        if (left > top) return;
        add_lower_square(top - left, std::min(size, top + kBand) - left,
                         std::min(width, size - left), depth, {panel.data + left, panel.stride},
                         {out.data + left * out.stride + left, out.stride});
      },
      2 * kRates.flop * size * size * depth);
  team.checkpoint();
}

SquareMatrix gram_matrix(const Shifted& x, RowSet rows, Index first_col, Index cols, Team& team) {
  SquareMatrix gram(rows.count, team);
  const Index size = rows.count, stride = gram.stride();
  // One thread keeps a panel in its own cache; several share a deeper one, to meet less often.
  // A large matrix needs one too, to be visited less often.
  constexpr Index kSlice = 128;
  const Index slices = std::max<Index>(
      size > kCachedRows ? 3 : 1, team.threads() == 1 ? 1 : std::min<Index>(8192 / stride, 64));
  const Index depth = std::min(cols, kSlice * slices);
  Buffer panel(stride * depth);
  for (Index done = 0; done < cols; done += depth) {
    const Index width = std::min(depth, cols - done);
    constexpr Index kLoad = 32;
    const Index step = team.threads() == 1 ? width : kLoad;
    team.parallel_for(
        ceil_div(width, step),
        [&](Index part) {
          load_columns(x, rows, first_col + done + part * step, std::min(step, width - part * step),
                       panel.data() + part * step * stride, stride);
        },
        kRates.copy * size * width);
    add_square(size, width, {panel.data(), stride}, {gram.data(), stride}, team);
  }
  auto matrix = gram.map();
  constexpr Index kBlock = 32;
  team.parallel_for(
      ceil_div(size, kBlock),
      [&](Index block) {
        const Index first = block * kBlock, last = std::min(size, first + kBlock);
        for (Index i = 0; i < last; ++i) {
          for (Index j = std::max(first, i + 1); j < last; ++j) matrix(i, j) = matrix(j, i);
        }
      },
      kRates.copy * size * size);
  return gram;
}

}  // namespace latentcv
