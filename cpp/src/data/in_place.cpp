#include "data/in_place.hpp"

#include "data/widen.hpp"

// Everything that it calls is inlined, so that its sums stay in registers.
#ifdef __GNUC__
#define LATENTCV_INNER_LOOP __attribute__((noinline, flatten))
#else
#define LATENTCV_INNER_LOOP
#endif

namespace latentcv {
namespace {

// The lines that are read together. Along long ones the vectors no longer stay in the first-level
// cache, so twice as many share each load of those, if there are registers for that.
constexpr int kLines = 4, kMostLines = kRegisters >= 32 ? 2 * kLines : kLines;
constexpr Index kLongLine = 768;

template <int Width>
using Run = Eigen::Array<double, Width, 1>;
// Passes a width in its type, since a lambda may not use a captured value as a constant.
template <int Width>
struct RunWidth {};

// `Count` contiguous lines of X: rows, whose shift varies along them, or columns, with one each.
// Line k is the one at `first + k * gap`, and the runs of it that are read lie in start..end-1.
template <class T, bool AreRows, int Count>
struct Lines {
  static constexpr int kCount = Count;

  Lines(const T* values, const Shifted& x, Index first, Index gap, Index start, Index end)
      : shift(x.shift), first(first), gap(gap), start(start), end(end) {
    for (int k = 0; k < Count; ++k)
      lines[k] = values + (AreRows ? place(k) * x.table.row_stride : x.table.col_start(place(k)));
  }

  const T* lines[Count];
  const double* shift;
  Index first, gap, start, end;

  Index place(int k) const { return first + k * gap; }

  // The entries of a vector over the columns that go with a run.
  template <int Width>
  LATENTCV_INLINE auto of_columns(const double* vector, int k, Index i) const {
    if constexpr (AreRows) {
      return Run<Width>::Map(vector + i);
    } else {
      return vector[place(k)];
    }
  }

  template <int Width>
  LATENTCV_INLINE Run<Width> at(int k, Index i) const {
    return widen<Width>(lines[k] + i) - of_columns<Width>(shift, k, i);
  }

  // Runs step(RunWidth, i) along the lines: `Packets` at a time, then one, then what is left.
  template <int Packets = 1, class Step>
  LATENTCV_INLINE void sweep(const Step& step) const {
    Index i = start;
    for (; Packets > 1 && i + Packets * kPacket <= end; i += Packets * kPacket)
      step(RunWidth<Packets * kPacket>(), i);
    for (; i + kPacket <= end; i += kPacket) step(RunWidth<kPacket>(), i);
    if constexpr (kPacket > 4) {
      if (i + 4 <= end) step(RunWidth<4>(), std::exchange(i, i + 4));
    }
    for (; i < end; ++i) step(RunWidth<1>(), i);
  }
};

// A sum kept in a packet, with the few values at the end of a line beside it.
struct Total {
  Run<kPacket> packet = Run<kPacket>::Zero();
  double rest = 0;

  template <int Width>
  LATENTCV_INLINE void add(const Run<Width>& a, const Run<Width>& b) {
    if constexpr (Width % kPacket == 0) {
      for (int i = 0; i < Width; i += kPacket)
        packet += a.template segment<kPacket>(i) * b.template segment<kPacket>(i);
    } else {
      rest += (a * b).sum();
    }
  }
  double sum() const { return packet.sum() + rest; }
};

// out(line, v) += line . in.col(v), for `Few` vectors.
template <int Few, class Group>
LATENTCV_INNER_LOOP void dot(const Group lines, Columns<const double> in, Columns<double> out) {
  Total totals[Few * Group::kCount];
  lines.sweep([&]<int Width>(RunWidth<Width>, Index i) {
    unroll<Group::kCount>([&](int k) {
      const Run<Width> run = lines.template at<Width>(k, i);
      unroll<Few>([&](int v) {
        totals[k * Few + v].template add<Width>(run, Run<Width>::Map(in.data + v * in.stride + i));
      });
    });
  });
  unroll<Few * Group::kCount>(
      [&](int s) { out.data[s % Few * out.stride + lines.place(s / Few)] += totals[s].sum(); });
}

template <class Group>
void dot(const Group& lines, Vectors in, Eigen::Ref<Matrix>& out) {
  using Dot = void (*)(Group, Columns<const double>, Columns<double>);
  static constexpr Dot kDots[] = {dot<1, Group>, dot<2, Group>, dot<3, Group>};
  for (Index v = 0, few; v < in.cols(); v += few) {
    few = in.cols() - v == 4 ? 2 : std::min<Index>(in.cols() - v, 3);
    kDots[few - 1](lines, {in.col(v).data(), in.outerStride()},
                   {out.col(v).data(), out.outerStride()});
  }
}

// Writes the rows of `from` that go with the lines, those of each column together.
template <class Group>
const double* pick(const Group& lines, Vectors from, double* out) {
  for (Index v = 0; v < from.cols(); ++v)
    unroll<Group::kCount>([&](int k) { out[v * Group::kCount + k] = from(lines.place(k), v); });
  return out;
}

// out.col(v) += the sum of each line times its `picked` share.
template <class Group>
LATENTCV_INNER_LOOP void combine(const Group lines, Index count, const double* picked,
                                 Columns<double> out) {
  lines.template sweep<2>([&]<int Width>(RunWidth<Width>, Index i) {
    Run<Width> runs[Group::kCount];
    unroll<Group::kCount>([&](int k) { runs[k] = lines.template at<Width>(k, i); });
    for (Index v = 0; v < count; ++v) {
      auto target = Run<Width>::Map(out.data + v * out.stride + i);
      Run<Width> sum = target;
      unroll<Group::kCount>([&](int k) { sum += runs[k] * picked[v * Group::kCount + k]; });
      target = sum;
    }
  });
}

// Calls use(lines) on the contiguous lines of the patch, a few at a time. Those of a call lie far
// apart, so that each follows on in the next: the processor fetches several long streams at twice
// the rate of one, and never notices short ones.
template <bool AreRows, class Use>
void for_lines(const Patch& patch, const Use& use) {
  const Table& table = patch.x.table;

  const Index start = AreRows ? patch.first_col : patch.first_row,
              end = start + (AreRows ? patch.cols : patch.rows);
  with_values(table, [&]<class T>(const T* values) {
    Index first = AreRows ? patch.first_row : patch.first_col,
          left = AreRows ? patch.rows : patch.cols;
    const auto take = [&]<int Count>(RunWidth<Count>) {
      const Index gap = left / Count;
      for (Index i = 0; i < gap; ++i)
        use(Lines<T, AreRows, Count>{values, patch.x, first + i, gap, start, end});
      first += gap * Count;
      left -= gap * Count;
    };
    if (end - start >= kLongLine) take(RunWidth<kMostLines>());
    take(RunWidth<kLines>());
    take(RunWidth<1>());
  });
}

bool has_contiguous_rows(const Patch& patch) { return patch.x.table.col_stride == 1; }

void add_product(const Patch& patch, bool per_row, Vectors in, Eigen::Ref<Matrix>& out) {
  Vector shares(per_row == has_contiguous_rows(patch) ? 0 : kMostLines * in.cols());
  const auto use = [&](const auto& lines) {
    if (per_row == has_contiguous_rows(patch)) return dot(lines, in, out);
    combine(lines, in.cols(), pick(lines, in, shares.data()), {out.data(), out.outerStride()});
  };
  has_contiguous_rows(patch) ? for_lines<true>(patch, use) : for_lines<false>(patch, use);
}

template <class T, bool AreRows, int Count>
LATENTCV_INNER_LOOP void sum_columns(const Lines<T, AreRows, Count> lines, const double* weights,
                                     double* sums, double* squares) {
  Total plain[Count], squared[Count];
  Run<Count> of_row;
  for (int k = 0; AreRows && k < Count; ++k) of_row[k] = weights[lines.place(k)];
  lines.sweep([&]<int Width>(RunWidth<Width>, Index i) {
    Run<Width> sum, sum_of_squares;
    if constexpr (AreRows) {
      sum = Run<Width>::Map(sums + i);
      sum_of_squares = Run<Width>::Map(squares + i);
    }
    unroll<Count>([&](int k) {
      const Run<Width> run = lines.template at<Width>(k, i);
      if constexpr (AreRows) {
        const Run<Width> weighted = run * of_row[k];
        sum += weighted;
        sum_of_squares += weighted * run;
      } else {
        const Run<Width> shares = Run<Width>::Map(weights + i);
        plain[k].template add<Width>(run, shares);
        squared[k].template add<Width>(run * shares, run);
      }
    });
    if constexpr (AreRows) {
      Run<Width>::Map(sums + i) = sum;
      Run<Width>::Map(squares + i) = sum_of_squares;
    }
  });
  for (int k = 0; !AreRows && k < Count; ++k) {
    sums[lines.place(k)] += plain[k].sum();
    squares[lines.place(k)] += squared[k].sum();
  }
}

// Finds the scores of the rows, and adds the rows to `normal` while they are still in the cache.
template <class Group>
void score_and_add(const Group& rows, const double* in, const double* weights, double* image,
                   double* normal) {
  unroll<Group::kCount>([&](int k) { image[rows.place(k)] = 0; });
  dot<1>(rows, {in, 0}, {image, 0});
  double shares[Group::kCount];
  unroll<Group::kCount>([&](int k) { shares[k] = weights[rows.place(k)] * image[rows.place(k)]; });
  combine(rows, 1, shares, {normal, 0});
}

// `along` has a row for each place in a line, and each line has its `picked` shares of them.
template <class T, bool AreRows, int Count>
LATENTCV_INNER_LOOP void square_residuals(const Lines<T, AreRows, Count> lines,
                                          const double* factors, Index depth,
                                          Columns<const double> along, const double* picked,
                                          double* out) {
  Total totals[Count];
  lines.template sweep<(Count > kLines ? 2 : 3)>([&]<int Width>(RunWidth<Width>, Index i) {
    Run<Width> rests[Count];
    unroll<Count>([&](int k) {
      rests[k] = lines.template at<Width>(k, i) * lines.template of_columns<Width>(factors, k, i);
    });
    for (Index a = 0; a < depth; ++a) {
      const Run<Width> run = Run<Width>::Map(along.data + a * along.stride + i);
      unroll<Count>([&](int k) { rests[k] -= run * picked[a * Count + k]; });
    }
    unroll<Count>([&](int k) {
      if constexpr (AreRows) {
        totals[k].template add<Width>(rests[k], rests[k]);
      } else {
        Run<Width>::Map(out + i) += rests[k].square();
      }
    });
  });
  for (int k = 0; AreRows && k < Count; ++k) out[lines.place(k)] += totals[k].sum();
}

}  // namespace

void add_times(const Patch& patch, Vectors in, Eigen::Ref<Matrix> out) {
  add_product(patch, true, in, out);
}

void add_transposed_times(const Patch& patch, Vectors in, Eigen::Ref<Matrix> out) {
  add_product(patch, false, in, out);
}

void add_column_sums(const Patch& patch, const double* weights, double* sums, double* squares) {
  const auto use = [&](const auto& lines) { sum_columns(lines, weights, sums, squares); };
  has_contiguous_rows(patch) ? for_lines<true>(patch, use) : for_lines<false>(patch, use);
}

void add_normal_product(const Patch& patch, const double* in, const double* weights, double* image,
                        double* normal) {
  for_lines<true>(patch,
                  [&](const auto& rows) { score_and_add(rows, in, weights, image, normal); });
}

void add_squared_residuals(const Patch& patch, Vectors scores, Vectors loadings, double* out) {
  const bool by_row = has_contiguous_rows(patch);
  Vectors along = by_row ? loadings : scores, across = by_row ? scores : loadings;
  Vector shares(kMostLines * across.cols());
  const auto use = [&](const auto& lines) {
    square_residuals(lines, patch.x.factor, along.cols(), {along.data(), along.outerStride()},
                     pick(lines, across, shares.data()), out);
  };
  by_row ? for_lines<true>(patch, use) : for_lines<false>(patch, use);
}

}  // namespace latentcv
