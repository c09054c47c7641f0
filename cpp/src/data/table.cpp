#include "data/table.hpp"

#include <cmath>
#include <cstdio>

#include "data/widen.hpp"
#include "support/random.hpp"

namespace latentcv {
namespace {

constexpr double kLargest = 1e100;

template <class T>
auto as_doubles(const T* values, Index size) {
  return Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>>(values, size).template cast<double>();
}

// Short or scattered rows end before the processor notices that they are being streamed. They are
// fetched `kAhead` rows early, or `kValuesAhead` values early if they follow one another.
constexpr Index kAhead = 3, kValuesAhead = 1024;

template <class T>
void prefetch(const T* values, Index count) {
  for (Index j = 0; j < std::min<Index>(count, 256); j += 64 / sizeof(T))
    simd::prefetch(values + j);
}

using Part = Eigen::Array<double, kPacket, 1>;
// Writes read(line, i) to out[line + i * stride], a square of packets at a time. The last squares
// overlap those before them.
template <class Read>
void transpose_lines(Index lines, Index length, double* out, Index stride, const Read read) {
  using namespace simd;
  constexpr Index kRun = 512;
  for (Index start = 0; start < length; start += kRun) {
    for (Index next_line = 0; next_line < lines; next_line += kPacket) {
      const Index line = std::min(next_line, lines - kPacket);
      for (Index next = start; next < std::min(length, start + kRun); next += kPacket) {
        const Index i = std::min(next, length - kPacket);
        PacketSquare block;
        for (Index k = 0; k < kPacket; ++k)
          block.packet[k] = ploadu<Packet>(Part(read(line + k, i)).data());
        ptranspose(block);
        for (Index k = 0; k < kPacket; ++k) pstoreu(out + line + (i + k) * stride, block.packet[k]);
      }
    }
  }
}

// Copies at least a packet of a row. The last packet overlaps the one before, and is read first in
// case `out` is the row itself.
template <class T>
LATENTCV_INLINE void load_line(const T* row, const double* shift, const double* factor, Index cols,
                               double* out) {
  const auto read = [=](Index j) {
    const Part part = widen<kPacket>(row + j) - Part::Map(shift + j);
    return factor ? Part(part * Part::Map(factor + j)) : part;
  };
  const Part last = read(cols - kPacket);
  for (Index j = 0; j < cols - kPacket; j += kPacket) Part::Map(out + j) = read(j);
  Part::Map(out + cols - kPacket) = last;
}

// Reads along whichever axis is contiguous, a few lines at a time so that writes fill cache lines.
template <class T>
void load(const T* values, const Shifted& x, RowSet rows, Index first_col, Index cols, double* out,
          Index row_step, Index col_step) {
  const Table& table = x.table;
  if (table.col_stride == 1) values += first_col;
  const auto start_of = [&](Index j) {
    return table.col_start(table.col_stride == 1 ? j : first_col + j);
  };
  const double* shift = x.shift + first_col;
  const double* factor = x.factor ? x.factor + first_col : nullptr;
  if (table.col_stride == 1 && col_step == 1) {
    // A run of whole rows is usually followed by the next, which can arrive while this one is used.
    const bool goes_on = !rows.list && cols == table.cols;
    const Index ahead = goes_on ? std::max(kAhead, kValuesAhead / table.cols) : kAhead,
                end = goes_on ? table.rows - rows.first : rows.count;
    for (Index i = 0; i < rows.count; ++i) {
      const T* row = values + rows[i] * table.row_stride;
      double* target = out + i * row_step;
      if (i + ahead < end) prefetch(values + rows[i + ahead] * table.row_stride, cols);
      if (cols >= kPacket) {
        load_line(row, shift, factor, cols, target);
      } else if (factor) {
        for (Index j = 0; j < cols; ++j) target[j] = (row[j] - shift[j]) * factor[j];
      } else {
        for (Index j = 0; j < cols; ++j) target[j] = row[j] - shift[j];
      }
    }
    return;
  }
  if (table.row_stride == 1 && row_step == 1 && !rows.list) {
    for (Index j = 0; j < cols; ++j) {
      VectorMap(out + j * col_step, rows.count).array() =
          (as_doubles(values + start_of(j) + rows.first, rows.count) - shift[j]) *
          (factor ? factor[j] : 1.0);
    }
    return;
  }
  if (table.col_stride == 1 && row_step == 1 && rows.count >= kPacket && cols >= kPacket) {
    return transpose_lines(rows.count, cols, out, col_step,
                           [=, row_stride = table.row_stride](Index i, Index j) {
                             const T* row = values + rows[i] * row_stride + j;
                             const Part part = widen<kPacket>(row) - Part::Map(shift + j);
                             return factor ? Part(part * Part::Map(factor + j)) : part;
                           });
  }
  if (table.row_stride == 1 && col_step == 1 && !rows.list && rows.count >= kPacket &&
      cols >= kPacket) {
    return transpose_lines(cols, rows.count, out, row_step, [=](Index j, Index i) -> Part {
      const T* column = values + table.col_start(first_col + j) + rows.first + i;
      return (widen<kPacket>(column) - shift[j]) * (factor ? factor[j] : 1.0);
    });
  }
  constexpr Index kGroup = 8;
  for (Index start = 0; start < rows.count; start += kGroup) {
    const Index size = std::min(kGroup, rows.count - start);
    const T* group[kGroup];
    for (Index i = 0; i < kGroup; ++i) {
      group[i] = values + rows[start + std::min(i, size - 1)] * table.row_stride;
    }
    for (Index j = 0; j < cols; ++j) {
      const double centre = shift[j], scale = factor ? factor[j] : 1.0;
      const Index column = start_of(j);
      double line[kGroup];
      for (Index i = 0; i < kGroup; ++i) line[i] = (group[i][column] - centre) * scale;
      double* target = out + start * row_step + j * col_step;
      if (size == kGroup && row_step == 1) {
        std::copy_n(line, kGroup, target);
      } else {
        for (Index i = 0; i < size; ++i) target[i * row_step] = line[i];
      }
    }
  }
}

// Listed rows that follow one another can be read ahead, and from contiguous columns in packets.
RowSet as_run(RowSet rows) {
  if (!rows.list || rows.count == 0) return rows;
  for (Index i = rows.count - 1; i > 0; --i) {
    if (rows.list[i] != rows.list[0] + i) return rows;
  }
  return {rows.list[0], rows.count};
}

void refuse_value(const char* name, double value, Index row, Index col) {
  char text[32];
  std::snprintf(text, sizeof text, "%g", value);
  const char* advice =
      std::isnan(value) ? "Drop that row or column, or fill it inside the folds with the step "
                          "Impute. For curves, use FPCA with smoothing, or fill_gaps."
      : std::isinf(value)
          ? "Correct that value, or drop its row or column."
          : "Magnitudes over 1e100 would overflow: correct it, or change the units.";
  throw CellError(std::string(name) + " has " +
                      (std::isnan(value)   ? "NaN"
                       : std::isinf(value) ? "infinity"
                                           : text) +
                      " at row " + std::to_string(row) + ", column " + std::to_string(col) + ". " +
                      advice,
                  row, col);
}

// Every row goes through the same operations in the same order, so equal rows get equal sums.
template <class T>
void sum_rows(const T* values, const Table& table, const Vector& mix, const Vector& centre,
              Index first, Index count, double* sums, double* sizes) {
  if (table.col_stride == 1) {
    // Rows far apart take turns, as several streams arrive faster than one.
    const Index gap = count / 4;
    for (Index turn = 0; turn < count; ++turn) {
      const Index i = first + (turn < 4 * gap ? turn % 4 * gap + turn / 4 : turn);
      const auto row = as_doubles(values + i * table.row_stride, table.cols);
      sums[i] = (row * mix.array()).sum();
      sizes[i] = (row - centre.array()).square().sum();
    }
    return;
  }
  for (Index j = 0; j < table.cols; ++j) {
    const T* column = values + table.col_start(j);
    for (Index i = first; i < first + count; ++i) {
      sums[i] += column[i] * mix[j];
      sizes[i] += square(column[i] - centre[j]);
    }
  }
}

}  // namespace

void load_rows(const Shifted& x, RowSet rows, Index first_col, Index cols, double* out,
               Index stride) {
  rows = as_run(rows);
  with_values(x.table,
              [&](auto* values) { load(values, x, rows, first_col, cols, out, stride, 1); });
}

void load_columns(const Shifted& x, RowSet rows, Index first_col, Index cols, double* out,
                  Index stride) {
  with_values(x.table,
              [&](auto* values) { load(values, x, rows, first_col, cols, out, 1, stride); });
  for (Index j = 0; j < cols; ++j) {
    std::fill(out + j * stride + rows.count, out + j * stride + padded(rows.count), 0.0);
  }
}

Vector typical_row(const Table& table, RowSet rows) {
  // The median of three medians of three. Interleaving the rows keeps a repeated one in the
  // minority.
  Code picks[9];
  for (Index i = 0; i < 9; ++i) picks[i] = static_cast<Code>(rows[(2 * i + 1) * rows.count / 18]);
  const auto median = [](double a, double b, double c) {
    return std::max(std::min(a, b), std::min(std::max(a, b), c));
  };
  Vector typical(table.cols);
  with_values(table, [&](auto* values) {
    for (Index j = 0; j < table.cols; ++j) {
      const auto at = [&](int i) {
        return values[picks[i] * table.row_stride + table.col_start(j)];
      };
      typical[j] = median(median(at(0), at(3), at(6)), median(at(1), at(4), at(7)),
                          median(at(2), at(5), at(8)));
    }
  });
  return typical;
}

void project_tiles(const Shifted& x, RowSet rows, const Eigen::Ref<const Matrix>& weights,
                   Team& team, const UseTile& use) {
  constexpr Index kRows = 48, kCols = 400;
  const Index width = weights.cols(), stride = padded(width), cols = x.table.cols;
  Matrix left = large_matrix(stride, cols);
  left.topRows(width) = weights.transpose();
  left.bottomRows(stride - width).setZero();
  const Index step = kRows * std::clamp<Index>(rows.count / kRows / 16, 1,
                                               cols > 4 * kCols ? 1
                                               : width > 32     ? 4
                                                                : 8);
  team.parallel_for(
      ceil_div(rows.count, step),
      [&](Index task) {
        const RowSet mine = rows.part(task * step, step);
        const Index tile_stride = padded_stride(std::min(kCols, cols));
        Buffer tile(kRows * tile_stride);
        Matrix sums(stride, mine.count);
        for (Index row = 0; row < mine.count; row += kRows) {
          const RowSet part = mine.part(row, kRows);
          for (Index col = 0; col < cols; col += kCols) {
            const Index depth = std::min(kCols, cols - col);
            load_rows(x, part, col, depth, tile.data(), tile_stride);
            multiply(width, part.count, depth, {left.data() + col * stride, stride},
                     {tile.data(), 1, tile_stride}, {sums.data() + row * stride, stride},
                     col == 0 ? Write::assign : Write::add);
          }
        }
        use(task * step, sums.topRows(width));
      },
      4 * kRates.flop * rows.count * cols * (stride + 8));
}

Matrix project(const Shifted& x, RowSet rows, const Eigen::Ref<const Matrix>& weights, Team& team) {
  Matrix out = large_matrix(rows.count, weights.cols());
  project_tiles(x, rows, weights, team, [&](Index first, const auto& tile) {
    out.middleRows(first, tile.cols()) = tile.transpose();
  });
  return out;
}

void check_layout(const Table& table) {
  require(table.rows >= 0 && table.cols >= 1 && (table.data || table.rows == 0),
          "X must have at least one column.");
  require(table.rows <= std::numeric_limits<Code>::max(), "X may have at most 2^31 - 1 rows.");
  require(table.row_stride == 1 || table.col_stride == 1,
          "Either the rows or the columns of X must be contiguous.");
  require(!table.col_starts || table.col_stride == 0,
          "A table with col_starts must have a col_stride of 0.");
}

void refuse_infinite(const Vector& values, Index row) {
  for (Index col = 0; col < values.size(); ++col) {
    if (std::abs(values[col]) > kLargest) refuse_value("X", values[col], row, col);
  }
}

RowScan scan_rows(const Table& table, Team& team, const char* name, Vector centre) {
  if (centre.size() == 0) centre.setZero(table.cols);
  // A bad value must stand out from the centre, which may itself have been taken from bad values.
  centre = (centre.array().abs() < kLargest / 10).select(centre, 0);
  Vector mix(table.cols), sums = Vector::Zero(table.rows), sizes = Vector::Zero(table.rows);
  Random random(0);
  for (double& factor : mix) factor = 1 + random.uniform();
  const Index step = std::max<Index>(table.col_stride == 1 ? 1 : 256, (1 << 18) / table.cols);
  team.parallel_for(
      ceil_div(table.rows, step),
      [&](Index task) {
        with_values(table, [&](auto* values) {
          sum_rows(values, table, mix, centre, task * step,
                   std::min(step, table.rows - task * step), sums.data(), sizes.data());
        });
      },
      kRates.copy * table.rows * table.cols);
  for (Index row = 0; row < table.rows; ++row) {
    if (sizes[row] <= square(kLargest / 2)) continue;
    for (Index col = 0; col < table.cols; ++col) {
      const double value = entry(table, row, col);
      if (!(std::abs(value) <= kLargest)) refuse_value(name, value, row, col);
    }
  }
  // The squares of tiny values vanish, but their sums do not.
  const double largest = table.rows == 0
                             ? 0
                             : std::max(std::sqrt(sizes.maxCoeff()) + centre.lpNorm<1>(),
                                        sums.cwiseAbs().maxCoeff() / 2);
  if (largest > 0 && largest < 1 / kLargest) {
    throw std::invalid_argument(
        "Every value of " + std::string(name) +
        " is under 1e-100, and their squares would vanish. Change the units.");
  }
  return {std::move(sums), std::move(sizes)};
}

}  // namespace latentcv
