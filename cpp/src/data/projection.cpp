#include "data/projection.hpp"

#include "data/table_products.hpp"

namespace latentcv {
namespace {

// The rows of one task: a whole number of tiles at every width of packet.
constexpr Index kRun = 240;

// Writes the sum of squares of each row, and of the padding rows.
void row_squares(Index rows, Index cols, Columns<const double> values, double* out) {
  using Part = Eigen::Array<double, kPacket, 1>;
  for (Index row = 0; row < rows; row += kPacket) {
    const auto at = [&](Index col) { return Part::Map(values.data + col * values.stride + row); };
    Part even = Part::Zero(), odd = Part::Zero();
    for (Index col = 0; col + 1 < cols; col += 2) {
      even += at(col).square();
      odd += at(col + 1).square();
    }
    if (cols % 2) even += at(cols - 1).square();
    Part::Map(out + row) = even + odd;
  }
}

// Asks for a rectangle of the table to be brought into the cache. It may reach past the last row.
// GCC drops a call that only prefetches, unless it is inlined.
LATENTCV_INLINE void prefetch_patch(const Table& table, Index first_row, Index rows,
                                    Index first_col, Index cols) {
  rows = std::min(rows, table.rows - first_row);
  const bool by_row = table.col_stride == 1;
  const Index size = table.single_precision ? sizeof(float) : sizeof(double);
  for (Index line = 0; rows > 0 && line < (by_row ? rows : cols); ++line) {
    const Index start = by_row ? (first_row + line) * table.row_stride + first_col
                               : table.col_start(first_col + line) + first_row;
    const char* const bytes = static_cast<const char*>(table.data) + start * size;
    for (Index i = 0; i < (by_row ? cols : rows) * size; i += 64) simd::prefetch(bytes + i);
  }
}

// Products of a few rows at a time, each copied by column so that a packet holds several rows.
struct Tiles {
  static constexpr Index kCols = 512;

  explicit Tiles(const Shifted& z) : z(z), height(z.table.cols < 64 ? 2 * kStrip : kStrip) {}

  Matrix room() const { return Matrix(padded_stride(height), std::min(kCols, z.table.cols)); }

  // out = Z[rows] weights. `tile` is left with those rows, if it can hold all the columns.
  void project(RowSet rows, Index width, Strided weights, Matrix& tile, Columns<double> out) const {
    // The next rows arrive while these are multiplied, if they are asked for a little at a time.
    constexpr Index kPiece = 32;
    const Index p = z.table.cols;
    for (Index first = 0; first < p; first += kCols) {
      const Index last = std::min(first + kCols, p);
      load_columns(z, rows, first, last - first, tile.data(), tile.rows());
      for (Index col = first; col < last; col += kPiece) {
        const Index depth = std::min(kPiece, last - col);
        if (p <= kCols) {
          prefetch_patch(z.table, rows.first + height, height, col, depth);
        } else if (col + kCols < p) {
          prefetch_patch(z.table, rows.first, height, col + kCols,
                         std::min(depth, p - col - kCols));
        }
        multiply(rows.count, width, depth, {&tile(0, col - first), tile.rows()},
                 {weights.data + col * weights.row_stride, weights.row_stride, weights.col_stride},
                 out, col == 0 ? Write::assign : Write::add);
      }
    }
  }

  const Shifted& z;
  const Index height;
};

// Too few rows to fill a packet, which then holds several scores. The sums have the same order.
void project_few_rows(const Shifted& z, ConstRowMap weights, Matrix& scores) {
  const Index n = z.table.rows, p = z.table.cols, width = weights.cols(), stride = padded(width);
  // `multiply` reads whole packets, which for the last few variables would run past the end of
  // `weights`. So the first `inside` variables are read in place, and the rest from a padded copy.
  const Index inside = std::max<Index>(p - ceil_div(stride - width, width), 0);
  Matrix last = Matrix::Zero(stride, p - inside);
  last.topRows(width) = weights.bottomRows(p - inside).transpose();
  Matrix tile(padded_stride(std::min(Tiles::kCols, p)), n), sums = Matrix::Zero(stride, n);
  for (Index col = 0, depth; col < p; col += depth) {
    depth = col < inside ? std::min(Tiles::kCols, inside - col) : p - col;
    load_rows(z, {0, n}, col, depth, tile.data(), tile.rows());
    multiply(width, n, depth,
             col < inside ? Columns<const double>{weights.data() + col * width, width}
                          : Columns<const double>{last.data(), stride},
             {tile.data(), 1, tile.rows()}, {sums.data(), stride}, Write::add);
  }
  scores = sums.topRows(width).transpose();
}

}  // namespace

void write_rows(const Eigen::Ref<const Matrix>& values, double* out, const double* factors) {
  const Index rows = values.rows(), cols = values.cols();
  if (rows < 4 * kPacket || cols < kPacket) {
    for (Index j = 0; j < cols; ++j) {
      const double *const column = values.data() + j * values.outerStride(),
                          factor = factors ? factors[j] : 1;
      for (Index i = 0; i < rows; ++i) out[i * cols + j] = column[i] * factor;
    }
    return;
  }
  const Table table{values.data(), rows, cols, 1, values.outerStride()};
  const Vector zeros = Vector::Zero(cols);
  load_rows({table, zeros.data(), factors}, {0, rows}, 0, cols, out, cols);
}

Array<double> to_rows(const Eigen::Ref<const Matrix>& values, const double* factors) {
  Array<double> array = large_array({values.rows(), values.cols()});
  write_rows(values, array.values.data(), factors);
  return array;
}

Matrix project_in_place(const Shifted& z, ConstRowMap weights, Team& team) {
  const Index n = z.table.rows, p = z.table.cols, width = weights.cols();
  Matrix scores = large_matrix(n, width);
  if (width == 0 || n == 0) return scores;
  if (n < kPacket) {
    project_few_rows(z, weights, scores);
    return scores;
  }
  const Tiles tiles(z);
  const Index step = p > 4 * Tiles::kCols ? tiles.height : kRun;
  const auto project_part = [&](Index part) {
    const RowSet mine = RowSet(0, n).part(part * step, step);
    Matrix tile = tiles.room(), sums(padded_stride(mine.count), width);
    for (Index row = 0; row < mine.count; row += tiles.height) {
      tiles.project(mine.part(row, tiles.height), width, {weights.data(), width, 1}, tile,
                    {&sums(row, 0), sums.rows()});
    }
    scores.middleRows(mine.first, mine.count) = sums.topRows(mine.count);
  };
  team.parallel_for(ceil_div(n, step), std::cref(project_part),
                    (kRates.copy + 2 * kRates.flop * width) * n * p);
  return scores;
}

void project_with_residuals(const Shifted& z, const Eigen::Ref<const Matrix>& weights,
                            const Matrix& loadings, Team& team, const UseScores& use) {
  const Index n = z.table.rows, p = z.table.cols, count = weights.cols();
  if (p > Tiles::kCols || count == 0) {
    const Matrix scores = project(z, {0, n}, weights, team);
    return use(0, scores, squared_residuals(z, scores, loadings, team));
  }
  const Tiles tiles(z);
  const Matrix negated = -loadings;
  const auto project_run = [&](Index run) {
    const RowSet mine = RowSet(0, n).part(run * kRun, kRun);
    Matrix tile = tiles.room(), scores(padded_stride(kRun), count);
    Vector residuals(kRun);
    for (Index row = 0; row < mine.count; row += tiles.height) {
      const RowSet rows = mine.part(row, tiles.height);
      const Columns<double> own{&scores(row, 0), scores.rows()};
      tiles.project(rows, count, {weights.data(), 1, weights.outerStride()}, tile, own);
      // The tile becomes Z - T P'. A difference of squared norms would lose the digits of a close
      // fit.
      multiply(rows.count, p, count, {own.data, own.stride}, {negated.data(), p, 1},
               {tile.data(), tile.rows()}, Write::add);
      row_squares(rows.count, p, {tile.data(), tile.rows()}, &residuals[row]);
    }
    use(mine.first, scores.topRows(mine.count), residuals.head(mine.count));
  };
  team.parallel_for(ceil_div(n, kRun), project_run,
                    (kRates.copy + 4 * kRates.flop * count) * n * p);
}

}  // namespace latentcv
