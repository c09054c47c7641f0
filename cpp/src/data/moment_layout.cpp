#include "data/moment_layout.hpp"

namespace latentcv {

void MomentLayout::add_rows(Index count, const LoadVectors& load, double* sums, Write write) const {
  constexpr Index kDepth = 104;
  const Index stride = padded_stride(width), responses = width - cols - 1;
  Matrix panel = Matrix::Zero(stride, std::min(kDepth, count)),
         products = Matrix::Zero(stride, cols + 1);
  double squares = 0;
  for (Index first = 0; first < count; first += kDepth) {
    const Index depth = std::min(kDepth, count - first);
    load(first, depth, panel.data(), stride);
    squares += panel.block(cols + 1, 0, responses, depth).squaredNorm();
    add_lower_square(0, width, cols + 1, depth, {panel.data(), stride}, {products.data(), stride});
  }
  pack(products, squares, sums, write);
}

Vector MomentLayout::sum_rows(Index count, const LoadVectors& load, Team& team) const {
  Matrix sums(size(), 1);
  if (width == cols + 1) {
    // Without y the products are one square, which threads can share even if it is large.
    pack(sum_of_squares(width, count, load, {}, team), 0, sums.data(), Write::assign);
    return sums;
  }
  const Index run = std::max<Index>(2048, ceil_div(count, 128));
  const auto add_run = [&](Index i, Matrix& part) {
    const auto load_run = [&](Index first, Index rows, double* out, Index stride) {
      load(i * run + first, rows, out, stride);
    };
    add_rows(std::min(run, count - i * run), std::cref(load_run), part.data(), Write::add);
  };
  team.parallel_sum(ceil_div(count, run), sums, add_run, 4 * kRates.flop * count * size());
  return sums;
}

void MomentLayout::pack(const Matrix& products, double squares, double* sums, Write write) const {
  if (write == Write::assign) std::fill_n(sums, size(), 0.0);
  for (Index col = 0; col <= cols; ++col)
    VectorMap(sums + start(col), width - col) += products.col(col).segment(col, width - col);
  sums[size() - 1] += squares;
}

void MomentLayout::multiply(const double* sums, const double* in, double* out) const {
  using Part = Eigen::Array<double, kPacket, 1>;
  constexpr Index kGroup = 4;
  std::fill_n(out, cols, 0.0);
  const auto add_entry = [&](Index row, Index col) {
    out[col] += sums[at(row, col)] * in[row];
    if (row != col) out[row] += sums[at(row, col)] * in[col];
  };
  // Each stored entry serves both triangles, and a few columns at a time share the vectors' loads.
  const Index odd = cols % kGroup;
  for (Index col = 0; col < odd; ++col) {
    for (Index row = col; row < cols; ++row) add_entry(row, col);
  }
  for (Index first = odd; first < cols; first += kGroup) {
    const double* column[kGroup];
    Part dots[kGroup], factors[kGroup];
    const Index start = first + kGroup + (cols - first - kGroup) % kPacket;
    for (Index k = 0; k < kGroup; ++k) {
      for (Index row = first + k; row < start; ++row) add_entry(row, first + k);
      column[k] = sums + at(0, first + k);
      dots[k].setZero();
      factors[k].setConstant(in[first + k]);
    }
    for (Index row = start; row < cols; row += kPacket) {
      const Part along = Part::Map(in + row);
      Part across = Part::Map(out + row);
      for (Index k = 0; k < kGroup; ++k) {
        const Part entries = Part::Map(column[k] + row);
        dots[k] += entries * along;
        across += entries * factors[k];
      }
      Part::Map(out + row) = across;
    }
    for (Index k = 0; k < kGroup; ++k) out[first + k] += dots[k].sum();
  }
}

}  // namespace latentcv
