#include "fpca/whitener.hpp"

#include <cmath>

namespace latentcv::fpca {

// The column operations that turn A into L turn the identity into W.
bool Whitener::factor(Columns<const double> matrix, Index size) {
  using namespace simd;
  height_ = padded(size);
  stacked_.setZero(2 * height_, size);
  stacked_.bottomRows(height_).diagonal().setOnes();
  for (Index k = 0; k < size; ++k) {
    double* const column = &stacked_(0, k);
    // L starts at its diagonal, and W ends there.
    const Index first = k / kPacket * kPacket, end = first + height_ + kPacket;
    for (Index i = first; i < end; i += kPacket) {
      Packet rest = ploadu<Packet>(i < height_ ? matrix.data + k * matrix.stride + i : column + i);
      for (Index m = 0; m < k; ++m)
        rest = psub(rest, pmul(pset1<Packet>(stacked_(k, m)), ploadu<Packet>(&stacked_(i, m))));
      pstoreu(column + i, rest);
    }
    if (!(column[k] > 0)) {
      stacked_.bottomRows(height_).setIdentity();
      return false;
    }
    const Packet scale = pset1<Packet>(std::sqrt(column[k]) * (1 / column[k]));
    for (Index i = first; i < end; i += kPacket)
      pstoreu(column + i, pmul(scale, ploadu<Packet>(column + i)));
  }
  return true;
}

double Whitener::log_determinant_of_factor() const {
  constexpr Index kFactors = 6;  // So few stay in range, and save as many logarithms.
  const auto diagonal = stacked_.diagonal();
  double sum = 0;
  for (Index k = 0; k < diagonal.size(); k += kFactors)
    sum += std::log(diagonal.segment(k, std::min(kFactors, diagonal.size() - k)).prod());
  return sum;
}

void Whitener::apply(double* vector) const {
  using namespace simd;
  for (Index i = 0; i < height_; i += kPacket) {
    Packet sum = pset1<Packet>(0);
    for (Index k = i; k < stacked_.cols(); ++k)
      sum = pmadd(pset1<Packet>(vector[k]), ploadu<Packet>(&stacked_(height_ + i, k)), sum);
    pstoreu(vector + i, sum);
  }
}

void Whitener::apply_transposed(double* vector) const {
  for (Index k = stacked_.cols() - 1; k >= 0; --k) {
    double sum = 0;
    for (Index i = 0; i <= k; ++i) sum += stacked_(height_ + i, k) * vector[i];
    vector[k] = sum;
  }
}

}  // namespace latentcv::fpca
