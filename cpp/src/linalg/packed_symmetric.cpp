#include "linalg/packed_symmetric.hpp"

namespace latentcv {
namespace {

constexpr Index kSide = PackedSymmetric::kSide;
constexpr Index kEntriesPerTask = 1 << 18;

using Part = Eigen::Array<double, kSide, 1>;

}  // namespace

PackedSymmetric::PackedSymmetric(Index size, const std::function<void(Index, double*)>& column,
                                 Team& team)
    : size_(size),
      blocks_(ceil_div(size, kSide)),
      tasks_(std::clamp<Index>(size * size / kEntriesPerTask / 2 * 2, 1, 64)),
      values_(blocks_ * (blocks_ + 1) / 2 * kSide * kSide) {
  team.parallel_for(
      tasks_,
      [&](Index task) {
        Matrix columns = Matrix::Zero(padded_size(), kSide);
        for (Index block = task; block < blocks_; block += tasks_) {
          const Index first = block * kSide;
          for (Index c = 0; c < kSide; ++c) {
            if (first + c < size) {
              column(first + c, &columns(0, c));
            } else {
              columns.col(c).setZero();
            }
            for (Index r = 0; r < c; ++r) columns(first + r, c) = columns(first + c, r);
          }
          double* out = band(block);
          for (Index row = first; row < padded_size(); row += kSide, out += kSide * kSide) {
            Eigen::Map<Eigen::Matrix<double, kSide, kSide>>{out} =
                columns.block<kSide, kSide>(row, 0);
          }
        }
      },
      kRates.step * size * size);
  diagonal_.resize(size);
  for (Index j = 0; j < size; ++j) diagonal_[j] = band(j / kSide)[j % kSide * (kSide + 1)];
  trace_ = diagonal_.sum();
}

// The square blocks of kSide columns, from the diagonal down.
double* PackedSymmetric::band(Index block) const {
  return values_.data() + (block * blocks_ - block * (block - 1) / 2) * kSide * kSide;
}

void PackedSymmetric::apply_band(Index block, const double* vector, double* out) const {
  using Read = Eigen::Map<const Part>;
  const Index first = block * kSide, end = padded_size();
  const double* entries = band(block);
  Part sums[kSide], factors[kSide];
  for (Index c = 0; c < kSide; ++c) {
    factors[c].setConstant(vector[first + c]);
    sums[c] = Read(entries + c * kSide) * Read(vector + first);
  }
  for (Index row = first + kSide; row < end; row += kSide) {
    entries += kSide * kSide;
    const Part part = Read(vector + row);
    Part total = Read(out + row);
    for (Index c = 0; c < kSide; ++c) {
      const Part column = Read(entries + c * kSide);
      total += column * factors[c];
      sums[c] += column * part;
    }
    Eigen::Map<Part>(out + row) = total;
  }
  for (Index c = 0; c < kSide; ++c) out[first + c] += sums[c].sum();
}

void PackedSymmetric::apply(const double* vector, Matrix& out, Team& team) const {
  out.resize(padded_size(), 1);
  team.parallel_sum(
      tasks_, out,
      [&](Index task, Matrix& part) {
        for (Index block = task; block < blocks_; block += tasks_)
          apply_band(block, vector, part.data());
      },
      kRates.stream * size_ * size_);
}

}  // namespace latentcv
