// The leading eigenvectors of several small matrices, one in each entry of a packet.
#pragma once

#include "linalg/gemm.hpp"

namespace latentcv {

/// Solves `kPacket` positive semi-definite matrices of one size side by side, by Householder's
/// reduction, Laguerre's iteration and inverse iteration. On one small matrix, each step of those
/// would wait for the one before. A vector's bits do not depend on its place or on the others.
class EigenvectorBatch {
 public:
  explicit EigenvectorBatch(Index size);

  /// Takes the lower triangle of a matrix that is not zero. Every place must be set before `solve`.
  void set(Index place, Columns<const double> lower);
  void solve();
  /// A unit vector, as accurate as that of `leading_eigenpair`.
  Vector vector(Index place) const;
  /// Whether the second eigenvalue is within about 1e-11 of the first. The vector may then be any
  /// mixture of theirs.
  bool tied(Index place) const { return nearest_values_[place] > 1.01; }

 private:
  using Entry = Eigen::Array<double, kPacket, 1>;

  /// Rows j and below can be indexed.
  Entry* column(Index j) { return lower_.data() + j * (2 * size_ - j - 1) / 2; }
  void tridiagonalise();
  template <int Count>
  void update_and_multiply(Index first, const Entry* u);
  Entry just_above_first_value();
  void iterate_inverse(const Entry& shift);
  void reflect_back();

  Index size_;
  /// The packed columns. The reduction leaves the vector of a reflection below each diagonal entry.
  std::vector<Entry> lower_;
  /// The tridiagonal form.
  std::vector<Entry> diagonal_, off_;
  /// Room for each stage. In the end `vector_` holds the eigenvectors.
  std::vector<Entry> v_, w_, vector_;
  /// How many eigenvalues lie just below the shift, with those further off counting for less.
  Entry nearest_values_;
};

}  // namespace latentcv
