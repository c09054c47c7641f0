// Times each hand-written kernel beside Eigen's nearest routine, on one thread. A kernel that is
// not faster should be replaced. docs/developing.md says how to build this.

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <cstdio>

#include "data/moment_layout.hpp"
#include "data/square_matrix.hpp"
#include "data/table_products.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/gram_schmidt.hpp"
#include "linalg/leading_eigenpair.hpp"
#include "linalg/tridiagonal.hpp"
#include "operators/kernel_lane.hpp"
#include "timing.hpp"

using namespace latentcv;

namespace {

Team team(1, {});

void compare(const std::string& kernel, Index size, const std::function<void()>& ours,
             const std::function<void()>& eigens) {
  const double own = seconds_of(ours), other = seconds_of(eigens);
  std::printf("| %s | %td | %.2f | %.2f | %.1f |\n", kernel.c_str(), size, 1e6 * own, 1e6 * other,
              other / own);
}

Matrix definite(Index size) {
  const Matrix rows = Matrix::Random(2 * size, size);
  const Matrix square = rows.transpose() * rows;
  return square / square.trace();
}

void products() {
  const Matrix left = Matrix::Random(200, 200);
  for (Index cols : {4, 24, 110}) {
    const Matrix right = Matrix::Random(200, cols);
    Matrix out(200, cols);
    compare(
        "GEMM, 200 x 200 by this many columns", cols,
        [&] {
          multiply(200, cols, 200, {left.data(), 200}, {right.data(), 1, 200}, {out.data(), 200});
        },
        [&] { out.noalias() = left * right; });
  }
  for (Index p : {20, 1000}) {
    const Index n = 200'000 / p;
    const Matrix x = Matrix::Random(p, n), several = Matrix::Random(p, 4);  // A sample per column.
    const Table table = Table::row_major(x.data(), n, p);
    const Vector shift = x.col(0), v = x.col(1), weights = Vector::Ones(n);
    const TableProducts in_place(table, shift, true, team);
    Matrix images(4, n), centred, gram;
    Vector normal(p), row(p);
    // A fold cannot afford a centred copy of X, so Eigen centres each row as it reads it.
    compare(
        "X v and X'X v in place, by row length", p,
        [&] { in_place.fused_normal_product(v, weights, team); },
        [&] {
          normal.setZero();
          for (Index i = 0; i < n; ++i) {
            images(i) = (x.col(i) - shift).dot(v);
            normal += weights[i] * images(i) * (x.col(i) - shift);
          }
        });
    compare(
        "X times 4 vectors in place, by row length", p, [&] { in_place.times(several, team); },
        [&] {
          for (Index i = 0; i < n; ++i)
            images.col(i).noalias() = several.transpose() * (row = x.col(i) - shift);
        });
    if (n > p) continue;
    compare(
        "Gram matrix of rows of 1000", n,
        [&] { gram_matrix({table, shift.data()}, {0, n}, 0, p, team); },
        [&] {
          centred = x.colwise() - shift;
          gram.setZero(n, n).selfadjointView<Eigen::Lower>().rankUpdate(centred.transpose());
        });
  }
  for (Index size : {50, 400}) {
    const Matrix matrix = definite(size);
    const PackedSymmetric packed(
        size, [&](Index j, double* out) { std::copy_n(&matrix(j, j), size - j, out + j); }, team);
    const MomentLayout layout{size, size + 1};
    const Vector in = Vector::Random(packed.padded_size()), sums = Vector::Random(layout.size());
    Matrix out(packed.padded_size(), 1);
    const auto eigens = [&] {
      out.col(0).head(size).noalias() = matrix.selfadjointView<Eigen::Lower>() * in.head(size);
    };
    compare(
        "Packed symmetric times a vector", size, [&] { packed.apply(in.data(), out, team); },
        eigens);
    compare(
        "Packed moments times a vector", size,
        [&] { layout.multiply(sums.data(), in.data(), out.data()); },
        [&] {
          out.setZero();
          for (Index j = 0; j < size; ++j) {
            const auto below = sums.segment(layout.start(j) + 1, size - j - 1);
            out(j) += sums[layout.start(j)] * in[j] + below.dot(in.segment(j + 1, below.size()));
            out.col(0).segment(j + 1, below.size()) += in[j] * below;
          }
        });
    const Vector norms = matrix.diagonal();
    Matrix kernel;
    compare(
        "Radial kernel", size, [&] { apply_kernel({}, 1, kernel = matrix, norms, norms, team); },
        [&] {
          kernel = (((2 * matrix).colwise() - norms).rowwise() - norms.transpose()).array().expm1();
        });
  }
}

void factorisations() {
  for (Index size : {4, 10, 25}) {
    const Matrix matrix = definite(size);
    Matrix factor = matrix;
    Vector x = Vector::Ones(size);
    compare(
        "Cholesky and one solve", size,
        [&] { cholesky(factor = matrix), solve_cholesky(factor, x.setOnes()); },
        [&] { Eigen::LLT<Eigen::Ref<Matrix>>(factor = matrix).solveInPlace(x.setOnes()); });
  }
  for (Index size : {40, 200}) {
    const Matrix basis = Matrix::Identity(size, 8);
    const Vector start = Vector::Random(size);
    Vector vector = start, overlaps(8);
    compare(
        "Gram-Schmidt on 8 vectors", size,
        [&] { orthogonalise({size, size}, basis, 8, (vector = start).data()); },
        [&] {
          vector = start;
          // One pass of the classical method is not orthogonal enough.
          for (int pass = 0; pass < 2; ++pass)
            overlaps.noalias() = basis.transpose() * vector, vector.noalias() -= basis * overlaps;
          overlaps[0] = vector.squaredNorm();
        });
  }
}

void eigenpairs() {
  Eigen::SelfAdjointEigenSolver<Matrix> solver;
  for (Index size : {10, 48}) {
    const Matrix matrix = definite(size);
    compare(
        "Leading eigenpair", size, [&] { leading_eigenpair(matrix); },
        [&] { solver.compute(matrix); });
  }
  for (Index size : {32, 120}) {
    const Vector diagonal = Vector::Random(size).array() / 8 + 0.5,
                 off = Vector::Random(size - 1).cwiseAbs() / 8;
    const TridiagonalView view{diagonal.data(), off.data(), size};
    compare(
        "10 pairs of a tridiagonal matrix", size,
        [&] { eigenvectors(view, largest_eigenvalues(view, 10, team), 10, team); },
        [&] { solver.computeFromTridiagonal(diagonal, off); });
  }
  for (Index size : {100, 400}) {
    const Matrix matrix = definite(size);
    compare(
        "10 pairs by Lanczos", size, [&] { leading_eigenpairs(matrix, 10); },
        [&] { solver.compute(matrix); });
  }
}

}  // namespace

int main() {
  std::puts("| Kernel | Size | Ours, µs | Eigen, µs | Ratio |\n|---|---|---|---|---|");
  products();
  factorisations();
  eigenpairs();
}
