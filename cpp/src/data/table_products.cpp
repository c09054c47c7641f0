#include "data/table_products.hpp"

#include "data/in_place.hpp"

namespace latentcv {
namespace {

// A tile is this wide along the result and this deep along the sum. Both are whole strips.
constexpr Index kWide = 96, kDeep = 192;
constexpr Index kMostCopied = 2'000'000;

struct Range {
  Index first, count;
};

// `longest` stretches a little where that spares a short last piece.
template <class Use>
void for_pieces(Range range, Index longest, const Use& use) {
  for (Index done = 0, size; done < range.count; done += size) {
    size = range.count - done <= longest + longest / 8 ? range.count - done : longest;
    use(Range{range.first + done, size});
  }
}

// Runs add(rows, cols, out) over parts of X. They cut its longer side, by its shape alone, so a
// result along the shorter one is a sum over the parts. Tiles can instead cut the result anywhere,
// which changes no bit, if it is long enough to share out.
template <class Add>
void for_parts(const Table& table, bool result_per_row, bool tiled, Matrix& out, Team& team,
               const Add& add) {
  const Index longer = std::max(table.rows, table.cols), shorter = std::min(table.rows, table.cols);
  const bool is_free = tiled && 8 * (result_per_row ? table.rows : table.cols) > longer;
  // Products in place are fastest along long lines, so a nearly square X keeps its lines whole.
  const bool by_row = table.col_stride == 1;
  const bool keeps_lines =
      !tiled && (by_row ? table.cols : table.rows) > shorter && longer < 8 * shorter;
  const bool cut_rows = is_free ? result_per_row : keeps_lines ? by_row : table.rows > table.cols;
  const Index length = cut_rows ? table.rows : table.cols,
              other = cut_rows ? table.cols : table.rows;
  const Index values = (Index{1} << (tiled ? 17 : 18)) / std::max<Index>(shorter, 1);
  Index step = ceil_div(std::max({longer / 256, 3 * kDeep, values}), kDeep) * kDeep;
  if (keeps_lines)
    step = ceil_div(std::max({shorter / 256, Index{96}, (Index{1} << 18) / longer}), 8) * 8;
  if (is_free && team.threads() > 1)
    step = std::min(step, ceil_div(length, 2 * team.threads() * kStrip) * kStrip);
  const auto part = [&](Index i, Matrix& target) {
    const Range cut{i * step, std::min(step, length - i * step)}, whole{0, other};
    add(cut_rows ? cut : whole, cut_rows ? whole : cut, target);
  };
  const double seconds = (kRates.stream + 4 * kRates.flop * out.cols()) * table.rows * table.cols;
  if (cut_rows != result_per_row)
    return team.parallel_sum(ceil_div(length, step), out, part, seconds);
  team.parallel_for(out.cols(), [&](Index k) { out.col(k).setZero(); }, kRates.copy * out.size());
  team.parallel_for(ceil_div(length, step), [&](Index i) { part(i, out); }, seconds);
}

Rows inside(Rows ascending, Range range) {
  return {std::ranges::lower_bound(ascending, range.first),
          std::ranges::lower_bound(ascending, range.first + range.count)};
}

Patch patch(const Shifted& x, Range rows, Range cols) {
  return {x, rows.first, rows.count, cols.first, cols.count};
}

}  // namespace

// One thread's way to the strips of X. `use` gets a strip's range and its values.
class TableProducts::Reader {
 public:
  explicit Reader(const TableProducts& products) : products_(products), table_(products.table_) {}

  template <class Use>
  void column_strips(Range rows, Range cols, const Use& use) {
    strips(
        products_.column_strips_, table_.rows, cols, rows, use,
        [&](Range piece, double* out, Index stride) {
          load_rows(products_.x(), {rows.first, rows.count}, piece.first, piece.count, out, stride);
          for (Index i = 0; i < rows.count; ++i)
            std::fill(out + i * stride + piece.count, out + i * stride + padded(piece.count), 0.0);
        });
  }

  // out[rows] += X[rows, cols] * in, whose first row goes with the first of `cols`.
  void add_times(Range rows, Range cols, Strided in, Matrix& out) {
    const auto use = [&](Range strip, Columns<const double> values) {
      multiply(strip.count, out.cols(), cols.count, values, in, {&out(strip.first, 0), out.rows()},
               Write::add);
    };
    strips(products_.row_strips_, table_.cols, rows, cols, use,
           [&](Range piece, double* tile, Index stride) {
             load_columns(products_.x(), {piece.first, piece.count}, cols.first, cols.count, tile,
                          stride);
           });
  }

  // out = or += X[rows, cols]' * samples, where the first row of `out` goes with the first of
  // `cols`.
  void transposed_times(Range rows, Range cols, const Matrix& samples,
                        std::span<const Support> supports, Columns<double> out, Write write) {
    std::vector<Rows> within;
    for (const Support& support : supports) within.push_back(inside(support.rows, rows));
    column_strips(rows, cols, [&](Range strip, Columns<const double> values) {
      double* const target = out.data + strip.first - cols.first;
      if (supports.empty()) {
        multiply(strip.count, samples.cols(), rows.count, values,
                 {&samples(rows.first, 0), 1, samples.rows()}, {target, out.stride}, write);
      }
      for (Index g = 0, k = 0; g < std::ssize(supports); k += supports[g++].count) {
        multiply_listed(strip.count, supports[g].count, {within[g], rows.first}, values,
                        {&samples(rows.first, k), 1, samples.rows()},
                        {target + k * out.stride, out.stride}, write);
      }
    });
  }

 private:
  template <class Use, class Load>
  void strips(const Buffer& copy, Index length, Range across, Range along, const Use& use,
              const Load& load) {
    for_pieces(across, kWide, [&](Range piece) {
      const Index stride = padded_stride(piece.count);
      if (!copy.data()) load(piece, tile_.reserve(stride * along.count), stride);
      for (Index i = 0; i < piece.count; i += kStrip) {
        const Range strip{piece.first + i, std::min(kStrip, piece.count - i)};
        if (copy.data()) {
          use(strip, {copy.data() + strip.first * length + along.first * kStrip, kStrip});
        } else {
          use(strip, {tile_.data() + i, stride});
        }
      }
    });
  }

  const TableProducts& products_;
  const Table& table_;
  Buffer tile_;
};

TableProducts::TableProducts(const Table& table, Vector shift, bool in_place, Team& team)
    : table_(table), shift_(std::move(shift)), in_place_(in_place) {
  const Index n = table.rows, p = table.cols;
  if (in_place || (n + kStrip) * (p + kStrip) > kMostCopied) return;
  const Index col_strips = ceil_div(p, kStrip), row_strips = ceil_div(n, kStrip);
  double* const by_row = column_strips_.reserve(col_strips * kStrip * n);
  double* const by_column = row_strips_.reserve(row_strips * kStrip * p);
  team.parallel_for(
      row_strips,
      [&](Index strip) {
        const RowSet rows = RowSet(0, n).part(strip * kStrip, kStrip);
        load_columns(x(), rows, 0, p, by_column + rows.first * p, kStrip);
        for (Index col = 0; col < p; col += kStrip) {
          double* block = by_row + col * n + rows.first * kStrip;
          if (col + kStrip > p) std::fill_n(block, rows.count * kStrip, 0.0);
          load_rows(x(), rows, col, std::min(kStrip, p - col), block, kStrip);
        }
      },
      2 * kRates.step * n * p);
}

// Along short lines, summing across each packet would take longer than copying them.
bool TableProducts::reads_in_place(Index vectors) const {
  const Index line = table_.col_stride == 1 ? table_.cols : table_.rows;
  return in_place_ && vectors <= (line < 16 * kPacket ? 2 : 24);
}

Matrix TableProducts::times(const Eigen::Ref<const Matrix>& variables, Team& team) const {
  Matrix samples = large_matrix(padded_stride(table_.rows), variables.cols());
  for_parts(table_, true, !reads_in_place(samples.cols()), samples, team,
            [&](Range rows, Range cols, Matrix& out) {
              if (reads_in_place(out.cols()))
                return add_times(patch(x(), rows, cols), variables, out);
              Reader reader(*this);
              for_pieces(cols, kDeep, [&](Range piece) {
                reader.add_times(rows, piece,
                                 {variables.data() + piece.first, 1, variables.outerStride()}, out);
              });
            });
  return samples;
}

Matrix TableProducts::transposed_times(const Matrix& samples, Team& team,
                                       std::span<const Support> supports) const {
  Matrix variables = large_matrix(padded_stride(table_.cols), samples.cols());
  for_parts(table_, false, !reads_in_place(samples.cols()), variables, team,
            [&](Range rows, Range cols, Matrix& out) {
              if (reads_in_place(out.cols()))
                return add_transposed_times(patch(x(), rows, cols), samples, out);
              Reader reader(*this);
              for_pieces(rows, kDeep, [&](Range piece) {
                reader.transposed_times(piece, cols, samples, supports,
                                        {&out(cols.first, 0), out.rows()}, Write::add);
              });
            });
  return variables;
}

Matrix TableProducts::column_sums(const Matrix& weights, Team& team) const {
  const Index half = padded_stride(table_.cols);
  Matrix sums(2 * half, weights.cols());
  const bool tiled = !in_place_ || weights.cols() > 1;
  for_parts(table_, false, tiled, sums, team, [&](Range rows, Range cols, Matrix& out) {
    if (!tiled)
      return add_column_sums(patch(x(), rows, cols), weights.data(), out.data(), out.data() + half);
    Reader reader(*this);
    Matrix squares;
    for_pieces(rows, kDeep, [&](Range piece) {
      const Strided in{&weights(piece.first, 0), 1, weights.rows()};
      reader.column_strips(piece, cols, [&](Range strip, Columns<const double> values) {
        squares = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>(
                      values.data, padded(strip.count), piece.count, values.stride)
                      .cwiseAbs2();
        multiply(strip.count, out.cols(), piece.count, values, in,
                 {&out(strip.first, 0), out.rows()}, Write::add);
        multiply(strip.count, out.cols(), piece.count, {squares.data(), squares.rows()}, in,
                 {&out(half + strip.first, 0), out.rows()}, Write::add);
      });
    });
  });
  return sums;
}

Matrix TableProducts::column_sums(std::span<const Codes> lists, Team& team) const {
  const Index half = padded_stride(table_.cols);
  Matrix sums(2 * half, std::ssize(lists));
  for_parts(table_, false, true, sums, team, [&](Range rows, Range cols, Matrix& out) {
    Reader reader(*this);
    for_pieces(rows, kDeep, [&](Range piece) {
      std::vector<Rows> within;
      for (const Codes& list : lists) within.push_back(inside(list, piece));
      reader.column_strips(piece, cols, [&](Range strip, Columns<const double> values) {
        const auto add = [&]<int Width>(Index offset) {
          using Part = Eigen::Array<double, Width, 1>;
          for (Index k = 0; k < out.cols(); ++k) {
            double* const target = &out(strip.first + offset, k);
            Part sum = Part::Map(target), squares = Part::Map(target + half);
            for (Code row : within[k]) {
              const Part entries =
                  Part::Map(values.data + (row - piece.first) * values.stride + offset);
              sum += entries;
              squares += entries * entries;
            }
            Part::Map(target) = sum;
            Part::Map(target + half) = squares;
          }
        };
        if (strip.count == kStrip) return add.template operator()<kStrip>(0);
        for (Index offset = 0; offset < strip.count; offset += kPacket)
          add.template operator()<kPacket>(offset);
      });
    });
  });
  return sums;
}

Matrix TableProducts::scaled_square_times(const Eigen::Ref<const Matrix>& scales,
                                          const Matrix& samples, std::span<const Support> supports,
                                          Team& team) const {
  const Index n = table_.rows, p = table_.cols, count = samples.cols();
  if (p < 8 * n && n > kDeep) {
    // Too few panels for many threads, and little to gain from using each twice while it is at
    // hand.
    Matrix middle = transposed_times(samples, team, supports);
    team.parallel_for(
        count, [&](Index k) { middle.col(k).head(p).array() *= scales.col(k).array(); },
        kRates.copy * scales.size());
    return times(middle, team);
  }
  const Index step = kDeep * std::max<Index>(3, p / kDeep / 128);
  Matrix result(padded_stride(n), count);
  const auto add_part = [&](Index part, Matrix& out) {
    Reader reader(*this);
    Matrix middle(padded_stride(kDeep + kDeep / 8), count);
    for_pieces({part * step, std::min(step, p - part * step)}, kDeep, [&](Range cols) {
      for_pieces({0, n}, kDeep, [&](Range rows) {
        reader.transposed_times(rows, cols, samples, supports, {middle.data(), middle.rows()},
                                rows.first == 0 ? Write::assign : Write::add);
      });
      middle.topRows(cols.count).array() *= scales.middleRows(cols.first, cols.count).array();
      reader.add_times({0, n}, cols, {middle.data(), 1, middle.rows()}, out);
    });
  };
  team.parallel_sum(ceil_div(p, step), result, add_part, 8 * kRates.flop * n * p * count);
  return result;
}

std::pair<Vector, Vector> TableProducts::fused_normal_product(const Vector& variables,
                                                              const Vector& weights,
                                                              Team& team) const {
  const Index n = table_.rows, p = table_.cols;
  // Each part has a sum of its own to clear and add, so none should be much shorter than the rest.
  const Index about = std::max({n / 256, Index{48}, (Index{1} << 18) / p});
  const Index step = ceil_div(n, 8 * std::max<Index>(1, (n + about / 2) / about)) * 8;
  Vector scores(n);
  Matrix loadings(p, 1);
  team.parallel_sum(
      ceil_div(n, step), loadings,
      [&](Index part, Matrix& out) {
        add_normal_product(patch(x(), {part * step, std::min(step, n - part * step)}, {0, p}),
                           variables.data(), weights.data(), scores.data(), out.data());
      },
      kRates.copy * n * p);
  return {std::move(scores), loadings};
}

Vector squared_residuals(const Shifted& z, const Eigen::Ref<const Matrix>& scores,
                         const Eigen::Ref<const Matrix>& loadings, Team& team) {
  Matrix squares(z.table.rows, 1);
  for_parts(z.table, true, false, squares, team, [&](Range rows, Range cols, Matrix& out) {
    add_squared_residuals(patch(z, rows, cols), scores, loadings, out.data());
  });
  return squares;
}

}  // namespace latentcv
