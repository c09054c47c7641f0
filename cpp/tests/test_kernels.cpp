// Each hand-written kernel against Eigen, at sizes on both sides of its packets and tiles.

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "check.hpp"
#include "data/moment_layout.hpp"
#include "data/square_matrix.hpp"
#include "data/table_products.hpp"
#include "linalg/assignment.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/factorisations.hpp"
#include "linalg/gram_schmidt.hpp"
#include "linalg/householder.hpp"
#include "linalg/leading_eigenpair.hpp"
#include "linalg/lower_strips.hpp"
#include "linalg/tridiagonal.hpp"
#include "operators/kernel_lane.hpp"
#include "support/random.hpp"

namespace latentcv::tests {
namespace {

using Solver = Eigen::SelfAdjointEigenSolver<Matrix>;
constexpr Index kSizes[] = {1, 2, 3, 7, 8, 9, 23, 24, 25, 49, 130};

Matrix uniform(Index rows, Index cols) {
  Random random(11, {rows, cols});
  Matrix values(rows, cols);
  for (Index i = 0; i < values.size(); ++i) values(i) = random.uniform() - 0.5;
  return values;
}

Matrix product(const Matrix& left, const Matrix& right) { return left * right; }
Matrix square_of(const Matrix& values) { return product(values.transpose(), values); }
Matrix definite(Index size) { return square_of(uniform(2 * size + 3, size)); }

// The default allows the rounding of a few hundred additions.
bool near(const Matrix& actual, const Matrix& expected, double tolerance = 1e-13) {
  return actual.rows() == expected.rows() && actual.cols() == expected.cols() &&
         (actual - expected).norm() <= tolerance * std::max(expected.norm(), 1.0);
}

// Eigenvectors have no sign, and tied ones no direction, so their projectors are compared.
bool same_span(const Matrix& a, const Matrix& b) {
  return near(square_of(a.transpose()), square_of(b.transpose()), 1e-9);
}

PackedSymmetric pack(const Matrix& matrix, Team& team) {
  const Index size = matrix.cols();
  return {size, [&](Index j, double* out) { std::copy_n(&matrix(j, j), size - j, out + j); }, team};
}

TEST(gemm_equals_eigens) {
  for (Index rows : kSizes) {
    for (Index depth : kSizes) {
      const Matrix left = uniform(padded(rows), depth), right = uniform(depth, 13);
      Matrix out(padded(rows), 13);
      multiply(rows, 13, depth, {left.data(), left.rows()}, {right.data(), 1, depth},
               {out.data(), out.rows()});
      CHECK(near(out.topRows(rows), product(left.topRows(rows), right)));
      if (rows > kStrip) continue;
      const Codes last{static_cast<Code>(depth - 1)};
      multiply_listed(rows, 13, {last}, {left.data(), left.rows()}, {right.data(), 1, depth},
                      {out.data(), out.rows()}, Write::assign);
      CHECK(near(out.topRows(rows), product(left.topRightCorner(rows, 1), right.bottomRows(1))));
    }
  }
}

TEST(products_with_a_table_equal_eigens_in_every_layout) {
  Team team(2, {});
  for (Index n : kSizes) {
    for (Index p : kSizes) {
      const Matrix by_column = uniform(n, p), by_row = by_column.transpose();
      const Vector shift = uniform(p, 1), weights = uniform(n, 1).cwiseAbs();
      const Matrix x = by_column.rowwise() - shift.transpose();
      for (const Table& table :
           {Table::column_major(by_column.data(), n, p), Table::row_major(by_row.data(), n, p)}) {
        CHECK(near(gram_matrix({table, shift.data()}, {0, n}, 0, p, team).map(),
                   square_of(x.transpose())));
        for (Index count : {1, 2, 5, 30}) {
          const Matrix v = uniform(padded_stride(p), count), u = uniform(padded_stride(n), count);
          CHECK(near(project({table, shift.data()}, {0, n}, v.topRows(p), team),
                     product(x, v.topRows(p))));
          for (const bool in_place : {false, true}) {
            const TableProducts products(table, shift, in_place, team);
            CHECK(near(products.times(v, team).topRows(n), product(x, v.topRows(p))));
            CHECK(near(products.transposed_times(u, team).topRows(p),
                       product(x.transpose(), u.topRows(n))));
          }
        }
        if (table.col_stride != 1) continue;
        const auto [image, normal] =
            TableProducts(table, shift, true, team).fused_normal_product(shift, weights, team);
        CHECK(near(image.head(n), product(x, shift)));
        CHECK(
            near(normal.head(p), product(x.transpose(), product(x, shift).cwiseProduct(weights))));
      }
    }
  }
}

TEST(symmetric_products_equal_eigens) {
  Team team(2, {});
  for (Index size : kSizes) {
    const Matrix rows = uniform(2500, size + 3), all = square_of(rows);
    const Matrix matrix = all.topLeftCorner(size, size), in = uniform(size, 1);
    CHECK(near(symmetric_product(rows, rows), all));

    const PackedSymmetric packed = pack(matrix, team);
    Vector padded_in = Vector::Zero(packed.padded_size());
    padded_in.head(size) = in;
    Matrix out;
    packed.apply(padded_in.data(), out, team);
    CHECK(near(out.topRows(size), product(matrix, in)));

    const MomentLayout layout{size, size + 3};
    const auto load = [&](Index first, Index count, double* to, Index stride) {
      for (Index i = 0; i < count; ++i) VectorMap(to + i * stride, size + 3) = rows.row(first + i);
    };
    const Vector sums = layout.sum_rows(rows.rows(), load, team);
    layout.multiply(sums.data(), in.data(), out.data());
    CHECK(near(out.topRows(size), product(matrix, in)));
    CHECK(std::abs(sums[layout.at(size + 2, 0)] - all(size + 2, 0)) < 1e-11);
  }
}

TEST(lower_strips_act_as_the_whole_matrix_on_any_number_of_threads) {
  Team one(1, {}), two(2, {});
  for (Index cols : {1, 7, 24, 50, 1100}) {
    for (Index more : {0, 1, 30}) {
      Matrix whole = uniform(cols + more, cols), expanded(cols + more, cols);
      whole.topRows(cols) += whole.topRows(cols).transpose().eval();
      const LowerStrips lower(cols + more, cols);
      for (Index index = 0; index < lower.strips(); ++index) {
        LowerStrips::Strip strip = lower.strip(index);
        strip = whole.block(index * kStrip, 0, strip.rows(), strip.cols());
      }
      lower.expand(expanded, two);
      CHECK(expanded == whole && lower.diagonal() == whole.diagonal());
      const Vector in = uniform(cols, 1), out = lower.times(cols + more, in, one);
      CHECK(near(out, product(whole, in)) && out == lower.times(cols + more, in, two));
      CHECK(near(lower.times(cols, in, two), out.head(cols)));
      CHECK(more == 0 || near(lower.below_times(in, two), out.tail(more)));
    }
  }
}

TEST(the_tridiagonal_form_gives_back_its_matrix) {
  for (Index size : kSizes) {
    const Matrix diagonal = Vector(uniform(size, 1)).asDiagonal();
    for (const Matrix& matrix : {definite(size), square_of(uniform(2, size)), diagonal,
                                 Matrix(Matrix::Zero(size, size))}) {
      for (const double unit : {1e-200, 1.0, 1e200}) {
        const TridiagonalForm form(unit * matrix);
        Matrix q = Matrix::Identity(size, size), image(size, size);
        form.rotate(q);
        const Matrix turned = q.transpose();
        for (Index j = 0; j < size; ++j) form.times(turned.col(j).data(), image.col(j).data());
        CHECK(near(square_of(q), Matrix::Identity(size, size)));
        CHECK(near(product(q, image / unit), matrix));
      }
    }
  }
}

TEST(cholesky_equals_eigens_and_stops_at_a_dependent_column) {
  for (Index size : kSizes) {
    Matrix factor = definite(size), values = uniform(2 * size, size);
    const Eigen::LLT<Matrix> expected(factor);
    CHECK(cholesky(factor) == size);
    CHECK(near(factor.triangularView<Eigen::Lower>(), expected.matrixL()));
    Vector x = uniform(size, 1);
    const Vector solution = expected.solve(x);
    solve_cholesky(factor, x);
    CHECK(near(x, solution));
    if (size == 1) continue;
    values.col(size - 1) = values.col(0);
    factor = square_of(values);
    CHECK(cholesky(factor, 1e-10) == size - 1);
  }
}

TEST(gram_schmidt_and_householder_give_the_cholesky_factor_of_the_square) {
  Team team(2, {});
  for (Index size : kSizes) {
    const Matrix values = uniform(3 * size, size);
    const Matrix expected = Eigen::LLT<Matrix>(square_of(values)).matrixU();
    Matrix basis = values, r = Matrix::Zero(size, size);
    for (Index k = 0; k < size; ++k) {
      r(k, k) = std::sqrt(orthogonalise({3 * size, 3 * size}, basis, k, &basis(0, k), &r(0, k)));
      basis.col(k) /= r(k, k);
    }
    CHECK(near(r, expected) && near(product(basis, r), values));
    const auto [q, triangle] = orthogonalise(values, team);
    CHECK(near(triangle.cwiseAbs(), expected.cwiseAbs()) && near(product(q, triangle), values));
  }
}

TEST(eigenpairs_equal_eigens) {
  Team team(1, {});
  for (Index size : kSizes) {
    const Matrix matrix = definite(size) / definite(size).trace();
    const Solver expected(matrix);
    const Index count = std::min<Index>(size, 5);
    const Vector values = expected.eigenvalues().reverse().head(count);
    const Matrix vectors = expected.eigenvectors().rightCols(count);
    CHECK(same_span(leading_eigenpair(matrix).vector, vectors.rightCols(1)));
    const Eigenpairs pairs = leading_eigenpairs(matrix, count);
    CHECK(near(pairs.values, values) && same_span(pairs.vectors, vectors));

    // Lanczos gives couplings that are not negative, and their signs do not change the values.
    const TridiagonalForm form(matrix);
    const Vector off = form.off_diagonal().cwiseAbs();
    CHECK(
        near(largest_eigenvalues({form.diagonal().data(), off.data(), size}, count, team), values));
  }
}

TEST(lanczos_finds_every_copy_of_a_repeated_eigenvalue) {
  Team team(1, {});
  for (Index size : {30, 200}) {
    const Matrix vectors = Solver(definite(size)).eigenvectors();
    for (Index copies : {2, 3, 5}) {
      Vector values = Vector::LinSpaced(size, 0.5, 0.01);
      values.head(copies).setOnes();
      values[copies] = 0.8;
      const Matrix matrix = product(vectors * values.asDiagonal(), vectors.transpose());
      const PackedSymmetric packed = pack(matrix, team);
      const Eigenpairs pairs =
          resolved_eigenpairs(packed, {}, copies + 1, {packed.diagonal()}, team);
      CHECK(near(pairs.values, values.head(copies + 1)));
      CHECK(same_span(pairs.vectors, vectors.leftCols(copies + 1)));
    }
  }
}

TEST(kernels_equal_eigens_functions) {
  Team team(1, {});
  const Matrix products = definite(25);
  const Vector norms = products.diagonal();
  const Eigen::ArrayXXd distances =
      ((-2 * products).colwise() + norms).rowwise() + norms.transpose();
  for (const double gamma : {1e-9, 1e-3, 0.3, 1e3}) {
    Matrix kernel = products;
    apply_kernel({}, gamma, kernel, norms, norms, team);
    CHECK(near(kernel / gamma, (-gamma * distances).expm1() / gamma));
  }
  Matrix kernel = products;
  apply_kernel({.kind = Kernel::poly, .degree = 5, .coef0 = 2}, 0.5, kernel, norms, norms, team);
  CHECK(near(kernel, (products.array() / 2 + 2).pow(5) - 32));
}

TEST(the_radial_kernel_keeps_every_digit_at_any_distance) {
  Team team(1, {});
  const Vector distances = Vector::LinSpaced(5001, -40, 8).array().exp();
  Matrix kernel = Matrix::Zero(distances.size(), 1);
  apply_kernel({}, 1, kernel, distances, Vector::Zero(1), team);
  for (Index i = 0; i < distances.size(); ++i)
    CHECK(std::abs(kernel(i, 0) / std::expm1(-distances[i]) - 1) < 3 * kEpsilon);
}

TEST(the_hungarian_method_equals_a_search_of_every_assignment) {
  for (Index size = 1; size <= 7; ++size) {
    const Matrix gains = uniform(size, size);
    const auto total = [&](const Codes& rows) {
      double sum = 0;
      for (Index col = 0; col < size; ++col) sum += gains(rows[col], col);
      return sum;
    };
    Codes order = first_codes(size), best = order;
    while (std::ranges::next_permutation(order).found) {
      if (total(order) > total(best)) best = order;
    }
    CHECK(best_assignment(gains) == best);
  }
}

}  // namespace
}  // namespace latentcv::tests
