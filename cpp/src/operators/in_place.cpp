#include "operators/in_place.hpp"

namespace latentcv {
namespace {

constexpr int kLines = 8;

// `Count` contiguous lines of X: rows, whose shift varies along them, or columns, with one each.
template <class T, bool AreRows, int Count>
struct Lines {
  const T* values;
  Index stride;
  Index length;
  const double* shift;

  template <int Width>
  EIGEN_ALWAYS_INLINE Eigen::Array<double, Width, 1> at(int line, Index i) const {
    const auto raw = Eigen::Map<const Eigen::Array<T, Width, 1>>(values + line * stride + i)
                         .template cast<double>();
    if constexpr (AreRows) {
      return raw - Eigen::Map<const Eigen::Array<double, Width, 1>>(shift + i);
    } else {
      return raw - shift[line];
    }
  }

  // Runs step(width, i) over the line, in wide steps and then singly.
  template <class Step>
  EIGEN_ALWAYS_INLINE void sweep(const Step& step) const {
    Index i = 0;
    for (; i + kWide <= length; i += kWide) step(std::integral_constant<int, kWide>(), i);
    for (; i < length; ++i) step(std::integral_constant<int, 1>(), i);
  }

  // out[line] += line . in
  template <bool Squared>
  void dot(const double* in, double* out) const {
    Eigen::Array<double, kWide, Count> sums = Eigen::Array<double, kWide, Count>::Zero();
    sweep([&](auto width, Index i) {
      const Eigen::Array<double, width, 1> factors =
          Eigen::Map<const Eigen::Array<double, width, 1>>(in + i);
      for (int k = 0; k < Count; ++k) {
        const auto part = at<width>(k, i);
        sums.col(k).template head<width>() +=
            Squared ? (part * factors * part).eval() : (part * factors).eval();
      }
    });
    for (int k = 0; k < Count; ++k) out[k] += sums.col(k).sum();
  }

  // out += the sum of in[line] * line
  template <bool Squared, bool Ahead = Squared>
  void combine(const double* in, double* out) const {
    const Eigen::Array<double, Count, 1> factors =
        Eigen::Map<const Eigen::Array<double, Count, 1>>(in);
    sweep([&](auto width, Index i) {
      Eigen::Map<Eigen::Array<double, width, 1>> target(out + i);
      Eigen::Array<double, width, 1> sum = target;
      for (int k = 0; k < Count; ++k) {
        const auto part = at<width>(k, i);
        // The next lines arrive while these, just read, are used a second time.
        if (Ahead && width > 1 && length <= 1024)
          Eigen::internal::prefetch(values + (Count + k) * stride + i);
        sum += Squared ? (part * factors[k] * part).eval() : (part * factors[k]).eval();
      }
      target = sum;
    });
  }

  static constexpr int kWide = Count == 1 ? 4 * kPacket : kPacket;
};

// Calls use(lines, index of the first) on the contiguous lines of the patch, a few at a time.
template <bool AreRows, class Use>
void for_lines(const Patch& patch, const Use& use) {
  const Table& table = patch.x.table;
  const Index stride = AreRows ? table.row_stride : table.col_stride;
  const Index first = AreRows ? patch.first_row : patch.first_col,
              last = first + (AreRows ? patch.rows : patch.cols);
  const Index start = AreRows ? patch.first_col : patch.first_row,
              length = AreRows ? patch.cols : patch.rows;
  with_values(table, [&]<class T>(const T* values) {
    const auto run = [&]<int Count>(Index line) {
      use(Lines<T, AreRows, Count>{values + line * stride + start, stride, length,
                                   patch.x.shift + (AreRows ? start : line)},
          line);
    };
    Index line = first;
    for (; line + kLines <= last; line += kLines) run.template operator()<kLines>(line);
    for (; line < last; ++line) run.template operator()<1>(line);
  });
}

}  // namespace

void add_times(const Patch& patch, const double* in, double* out) {
  if (patch.x.table.col_stride == 1) {
    for_lines<true>(patch, [&](auto rows, Index i) {
      rows.template dot<false>(in + patch.first_col, out + i);
    });
  } else {
    for_lines<false>(patch, [&](auto cols, Index j) {
      cols.template combine<false>(in + j, out + patch.first_row);
    });
  }
}

void add_there_and_back(const Patch& patch, const double* in, const double* weights, double* there,
                        double* back) {
  for_lines<true>(patch, [&]<class T, int Count>(Lines<T, true, Count> rows, Index i) {
    rows.template dot<false>(in, there + i);
    double weighted[Count];
    for (int k = 0; k < Count; ++k) weighted[k] = weights[i + k] * there[i + k];
    rows.template combine<false, true>(weighted, back);
  });
}

void add_transposed_times(const Patch& patch, const double* in, double* out, double* squares) {
  if (patch.x.table.col_stride == 1) {
    for_lines<true>(patch, [&](auto rows, Index i) {
      rows.template combine<false>(in + i, out + patch.first_col);
      if (squares) rows.template combine<true>(in + i, squares + patch.first_col);
    });
  } else {
    for_lines<false>(patch, [&](auto cols, Index j) {
      cols.template dot<false>(in + patch.first_row, out + j);
      if (squares) cols.template dot<true>(in + patch.first_row, squares + j);
    });
  }
}

}  // namespace latentcv
