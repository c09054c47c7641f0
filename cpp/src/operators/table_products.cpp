#include "operators/table_products.hpp"

#include "operators/in_place.hpp"

namespace latentcv {
namespace {

constexpr Index kTileRows = 200, kTileCols = 128;

struct Range {
  Index first, count;
};

// A shifted copy of part of X, in the layout that X already has.
class Tile {
 public:
  void load(const Shifted& x, Range rows, Range cols) {
    by_rows_ = x.table.col_stride == 1;
    stride_ = skewed(by_rows_ ? cols.count : rows.count);
    lines_ = by_rows_ ? rows.count : cols.count;
    width_ = by_rows_ ? cols.count : rows.count;
    (by_rows_ ? load_rows : load_columns)(x, {rows.first, rows.count}, cols.first, cols.count,
                                          values_.reserve(stride_ * lines_), stride_);
  }
  void square() {
    for (Index i = 0; i < lines_; ++i) {
      VectorMap line(values_.data() + i * stride_, width_);
      line = line.cwiseAbs2();
    }
  }
  Strided plain() const { return {values_.data(), by_rows_ ? stride_ : 1, by_rows_ ? 1 : stride_}; }
  Strided transposed() const { return {values_.data(), plain().col_stride, plain().row_stride}; }

 private:
  Buffer values_;
  bool by_rows_ = true;
  Index stride_ = 0, lines_ = 0, width_ = 0;
};

// out[targets] += in[sources] * right, for every strip. `out` may hold several results side by
// side.
void add_product(const Slots& in, Range sources, Strided right, double* out, Index length,
                 Range targets) {
  const Index height = in.stride();
  for (Index strip = 0; strip * height < in.count(); ++strip) {
    multiply(std::min(height, in.count() - strip * height), targets.count, sources.count,
             {&in.values(0, strip * in.length() + sources.first), height}, right,
             {out + (strip * length + targets.first) * height, height}, Write::add);
  }
}

template <class Use>
void for_tiles(const Shifted& x, Range rows, Range cols, const Use& use) {
  Tile tile;
  const Index width = x.table.cols < x.table.rows ? 2 * kTileCols : kTileCols;
  const Index height = kTileRows * kTileCols / width;
  for (Index row = 0; row < rows.count; row += height) {
    for (Index col = 0; col < cols.count; col += width) {
      const Range some_rows{rows.first + row, std::min(height, rows.count - row)};
      const Range some_cols{cols.first + col, std::min(width, cols.count - col)};
      tile.load(x, some_rows, some_cols);
      use(tile, some_rows, some_cols);
    }
  }
}

// Runs add(rows, cols, out) over parts of X that depend only on its shape. They cut its longer
// side, so a result along the shorter one is a sum over the parts.
template <class Add>
void for_parts(const Table& table, bool result_per_row, Index vectors, Matrix& out, Team& team,
               const Add& add) {
  const bool cut_rows = table.rows > table.cols;
  const Index longer = std::max(table.rows, table.cols), shorter = std::min(table.rows, table.cols);
  const Index step =
      ceil_div(std::max({longer / 256, Index{512}, (Index{1} << 17) / shorter}), 64) * 64;
  const auto part = [&](Index i, Matrix& target) {
    const Range cut{i * step, std::min(step, longer - i * step)}, whole{0, shorter};
    add(cut_rows ? cut : whole, cut_rows ? whole : cut, target.data());
  };
  const double seconds = (2e-10 + 5e-11 * vectors) * table.rows * table.cols;
  if (cut_rows != result_per_row)
    return team.parallel_sum(ceil_div(longer, step), out, part, seconds);
  team.parallel_for(ceil_div(longer, step), [&](Index i) { part(i, out); }, seconds);
}

}  // namespace

Slots::Slots(Index count, Index length, bool lone) : count_(count), length_(length), lone_(lone) {
  const Index height = lone ? 1 : std::min(kStrip, padded(count));
  values.setZero(height, ceil_div(count, height) * length);
}

Slots times(const Shifted& x, const Slots& variables, Team& team) {
  Slots samples(variables.count(), x.table.rows, variables.lone());
  for_parts(x.table, true, samples.count(), samples.values, team,
            [&](Range rows, Range cols, double* out) {
              if (variables.lone()) {
                return add_times({x, rows.first, rows.count, cols.first, cols.count},
                                 variables.values.data(), out);
              }
              for_tiles(x, rows, cols, [&](const Tile& tile, Range some_rows, Range some_cols) {
                add_product(variables, some_cols, tile.transposed(), out, x.table.rows, some_rows);
              });
            });
  return samples;
}

Slots transposed_times(const Shifted& x, const Slots& samples, Team& team) {
  Slots variables(samples.count(), x.table.cols, samples.lone());
  for_parts(x.table, false, samples.count(), variables.values, team,
            [&](Range rows, Range cols, double* out) {
              if (samples.lone()) {
                return add_transposed_times({x, rows.first, rows.count, cols.first, cols.count},
                                            samples.values.data(), out, nullptr);
              }
              for_tiles(x, rows, cols, [&](const Tile& tile, Range some_rows, Range some_cols) {
                add_product(samples, some_rows, tile.plain(), out, x.table.cols, some_cols);
              });
            });
  return variables;
}

std::pair<Slots, Slots> column_sums(const Shifted& x, const Slots& weights, Team& team) {
  const Index p = x.table.cols;
  Slots sums(weights.count(), p, weights.lone());
  const Index size = sums.values.size();
  Matrix both = Matrix::Zero(size, 2);
  for_parts(x.table, false, 2 * weights.count(), both, team,
            [&](Range rows, Range cols, double* out) {
              if (weights.lone()) {
                return add_transposed_times({x, rows.first, rows.count, cols.first, cols.count},
                                            weights.values.data(), out, out + size);
              }
              for_tiles(x, rows, cols, [&](Tile& tile, Range some_rows, Range some_cols) {
                add_product(weights, some_rows, tile.plain(), out, p, some_cols);
                tile.square();
                add_product(weights, some_rows, tile.plain(), out + size, p, some_cols);
              });
            });
  Slots squares = sums;
  sums.values.reshaped() = both.col(0);
  squares.values.reshaped() = both.col(1);
  return {std::move(sums), std::move(squares)};
}

Slots scaled_square_times(const Shifted& x, const Slots& scales, const Slots& samples, Team& team) {
  const Index n = x.table.rows, p = x.table.cols, height = samples.stride();
  const Index step = kTileCols * std::max<Index>(4, p / kTileCols / 128);
  Slots result(samples.count(), n);
  team.parallel_sum(
      ceil_div(p, step), result.values,
      [&](Index part, Matrix& out) {
        Tile tile;
        Matrix middle(height, kTileCols);
        for (Index col = part * step; col < std::min(p, (part + 1) * step); col += kTileCols) {
          const Index width = std::min(kTileCols, p - col);
          tile.load(x, {0, n}, {col, width});
          for (Index strip = 0; strip * height < samples.count(); ++strip) {
            const Index vectors = std::min(height, samples.count() - strip * height);
            multiply(vectors, width, n, {&samples.values(0, strip * n), height}, tile.plain(),
                     {middle.data(), height});
            VectorMap(middle.data(), height * width).array() *=
                ConstVectorMap(&scales.values(0, strip * p + col), height * width).array();
            multiply(vectors, n, width, {middle.data(), height}, tile.transposed(),
                     {&out(0, strip * n), height}, Write::add);
          }
        }
      },
      1e-10 * n * p * samples.count());
  return result;
}

}  // namespace latentcv
