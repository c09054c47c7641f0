#include <cmath>

#include "check.hpp"
#include "linalg/leading_eigenpair.hpp"
#include "linalg/tridiagonal.hpp"
#include "support/random.hpp"

namespace latentcv::tests {
namespace {

// Every pair must solve its equation, and orthonormal vectors then leave no eigenvalue out.
void check_all_pairs(const Vector& diagonal, const Vector& off) {
  const Index size = diagonal.size();
  const TridiagonalView bands{diagonal.data(), off.data(), size};
  Team team(1, {});
  const Vector values = largest_eigenvalues(bands, size, team);
  const Matrix vectors = eigenvectors(bands, values, size, team);
  for (Index k = 0; k < size; ++k) {
    for (Index i = 0; i < size; ++i) {
      const double image = diagonal[i] * vectors(i, k) +
                           (i > 0 ? off[i - 1] * vectors(i - 1, k) : 0) +
                           (i + 1 < size ? off[i] * vectors(i + 1, k) : 0);
      CHECK(std::abs(image - values[k] * vectors(i, k)) < 1e-13 * values[0]);
      CHECK(std::abs(vectors.col(i).dot(vectors.col(k)) - (i == k)) < 1e-12);
    }
  }
}

TEST(tridiagonal_pairs_hold_for_plain_and_graded_matrices) {
  Random random(3);
  for (Index size = 1; size <= 60; ++size) {
    for (const double grade : {1.0, 0.8, 0.1}) {
      // B B', for a bidiagonal B.
      Vector diagonal = Vector::Zero(size + 1), off(size);
      for (Index i = 0; i < size; ++i) {
        const double scale = std::pow(grade, i / 2.0) / 2;
        const double own = scale * random.uniform(), below = scale * random.uniform();
        diagonal[i] += square(own);
        diagonal[i + 1] += square(below);
        off[i] = own * below;
      }
      check_all_pairs(diagonal.head(size), off);
    }
  }
}

TEST(tridiagonal_pairs_hold_for_ties_and_near_ties) {
  // Copies of one block, joined ever more weakly.
  for (const double glue : {1e-2, 1e-5, 1e-8, 1e-11, 1e-14, 1e-17, 0.0}) {
    for (Index block : {1, 2, 5}) {
      for (Index copies : {2, 3, 9}) {
        Vector diagonal(block * copies), off(block * copies);
        for (Index i = 0; i < diagonal.size(); ++i) {
          diagonal[i] = 0.25 + 0.125 * static_cast<double>(i % block);
          off[i] = (i + 1) % block ? 0.125 : glue;
        }
        check_all_pairs(diagonal, off);
      }
    }
  }
}

TEST(the_leading_pair_is_found_in_any_units_and_beside_a_close_second) {
  Random random(5);
  for (Index size : {2, 3, 10, 30, 48, 49, 150}) {
    for (const double gap : {0.5, 1e-3, 1e-6}) {
      for (const double unit : {1e-120, 1.0, 1e120}) {
        Vector mirror(size), values(size);
        for (double& entry : mirror) entry = random.uniform() - 0.5;
        for (double& value : values) value = (1 - gap) * random.uniform();
        values.head(2) << 1, 1 - gap;
        mirror.normalize();
        const Matrix vectors = Matrix::Identity(size, size) - 2 * mirror * mirror.transpose();
        const Matrix scaled = unit * values.asDiagonal() * vectors;
        const Eigenpair top = leading_eigenpair(vectors.lazyProduct(scaled));
        const double sign = std::copysign(1.0, top.vector.dot(vectors.col(0)));
        CHECK(std::abs(top.value / unit - 1) < 1e-13);
        CHECK((sign * top.vector - vectors.col(0)).norm() < 2e-12 / gap);
      }
    }
  }
}

TEST(the_leading_pair_is_found_if_the_largest_diagonal_entry_has_no_part_in_it) {
  for (Index size : {5, 30, 48}) {
    for (const double second : {0.1, 0.3, 0.9}) {
      const Vector first = (Vector::Ones(size) - Vector::Unit(size, 0)).normalized();
      Matrix matrix = first * first.transpose();
      matrix(0, 0) = second;
      CHECK((leading_eigenpair(matrix).vector.cwiseAbs() - first).norm() < 1e-13);
    }
  }
}

// Matrices with a leading singular value of 1, a second of 1 - gap, and the leading right vector.
struct KnownPair {
  Matrix matrix;
  Vector right;
  double gap;
};

std::vector<KnownPair> known_pairs(Index rows, Index cols, Random& random) {
  const auto reflection = [&](Index size, bool mixes) -> Matrix {
    Vector mirror = Vector::Zero(size);
    for (double& entry : mirror) entry = mixes ? random.uniform() - 0.5 : 0;
    mirror.normalize();
    return Matrix::Identity(size, size) - 2 * mirror * mirror.transpose();
  };
  std::vector<KnownPair> known;
  const Index size = std::min(rows, cols);
  for (const bool mixes : {true, false}) {
    for (const double gap : {1.0, 0.5, 1e-3, 1e-6, 0.0}) {
      for (const bool others_tie : {false, true}) {
        Vector values(size);
        for (double& value : values) value = (1 - gap) * (others_tie ? 1 : random.uniform());
        values[0] = 1 - gap;
        values[size / 2] = 1;
        const Matrix left = reflection(rows, mixes).leftCols(size) * values.asDiagonal(),
                     right = reflection(cols, mixes).leftCols(size);
        known.push_back({left.lazyProduct(right.transpose()), right.col(size / 2), gap});
      }
    }
  }
  return known;
}

TEST(singular_pairs_are_right_alone_and_side_by_side_where_others_change_no_bit) {
  Random random(6);
  const Index shapes[][2] = {{1, 7},   {7, 1},   {2, 2},    {3, 9},
                             {30, 40}, {40, 30}, {300, 20}, {61, 60}};
  for (const auto& [rows, cols] : shapes) {
    const std::vector<KnownPair> known = known_pairs(rows, cols, random);
    std::vector<SingularPair> together(known.size());
    std::vector<SingularTask> tasks;
    for (const KnownPair& one : known)
      tasks.push_back({one.matrix.data(), &together[tasks.size()]});
    leading_singular_pairs(rows, cols, tasks);
    for (std::size_t i = 0; i < known.size(); ++i) {
      const auto& [matrix, right, gap] = known[i];
      SingularPair apart;
      const SingularTask task{matrix.data(), &apart};
      leading_singular_pairs(rows, cols, {&task, 1});
      CHECK(apart.left == together[i].left && apart.right == together[i].right);
      if (gap == 0 && std::min(rows, cols) > 1)
        CHECK(apart.right == leading_singular_pair(matrix).right);
      for (const SingularPair& pair : {apart, leading_singular_pair(matrix)}) {
        CHECK(std::abs(pair.left.dot(matrix * pair.right) - 1) < 1e-12);
        const double sign = std::copysign(1.0, pair.right.dot(right));
        CHECK(gap * (sign * pair.right - right).norm() < 2e-12);
      }
    }
  }
}

TEST(a_matrix_of_zeros_or_nans_changes_no_bit_of_the_pairs_beside_it) {
  Random random(7);
  const std::vector<KnownPair> known = known_pairs(11, 9, random);
  for (const double value : {0.0, kNaN, HUGE_VAL}) {
    const Matrix bad = Matrix::Constant(11, 9, value);
    for (const KnownPair& one : known) {
      SingularPair alone, beside, unused;
      const SingularTask tasks[] = {
          {one.matrix.data(), &alone}, {bad.data(), &unused}, {one.matrix.data(), &beside}};
      leading_singular_pairs(11, 9, {tasks, 1});
      leading_singular_pairs(11, 9, {tasks + 1, 2});
      CHECK(alone.left == beside.left && alone.right == beside.right);
    }
  }
}

}  // namespace
}  // namespace latentcv::tests
