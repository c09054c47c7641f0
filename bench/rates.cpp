// Fits the table of cpp/src/support/rates.hpp to this machine, and prints it. Each rate is the
// least-squares slope of time on work, in relative terms, over several sizes of its own loop.
// docs/developing.md says how to build this.

#include <cstdio>

#include "data/table_products.hpp"
#include "linalg/gram_schmidt.hpp"
#include "operators/kernel_lane.hpp"
#include "support/random.hpp"
#include "timing.hpp"

using namespace latentcv;

namespace {

// `seconds_per_unit(size)` times one size.
void fit(const char* name, double present, std::initializer_list<Index> sizes,
         const std::function<double(Index)>& seconds_per_unit) {
  double sum = 0, squares = 0;
  for (Index size : sizes) {
    const double speed = 1 / seconds_per_unit(size);
    sum += speed;
    squares += square(speed);
  }
  std::printf("    .%s = %.2g,  // compiled in: %.2g\n", name, sum / squares, present);
}

}  // namespace

int main() {
  Team team(1, {});
  std::puts("inline constexpr MachineRates kRates{");
  fit("flop", kRates.flop, {96, 240, 480}, [](Index n) {
    const Matrix left = Matrix::Random(n, n), right = Matrix::Random(n, 96);
    Matrix out(n, 96);
    return seconds_of([&] {
             multiply(n, 96, n, {left.data(), n}, {right.data(), 1, n}, {out.data(), n});
           }) /
           (2.0 * n * n * 96);
  });
  fit("short_flop", kRates.short_flop, {50, 100, 200}, [](Index n) {
    const Matrix basis = Matrix::Identity(n, 8);
    Vector vector = Vector::Random(n);
    // Nine removals and two norms.
    return seconds_of([&] { orthogonalise({n, n}, basis, 8, vector.data()); }) / (40.0 * n);
  });
  fit("stream", kRates.stream, {100, 400, 1600}, [&](Index n) {
    const Matrix x = Matrix::Random(1000, n), v = Matrix::Random(1000, 1);
    const Table table = Table::row_major(x.data(), n, 1000);
    const TableProducts products(table, x.col(0), true, team);
    return seconds_of([&] { products.times(v, team); }) / x.size();
  });
  fit("copy", kRates.copy, {100, 400, 1600}, [](Index n) {
    const Matrix x = Matrix::Random(1000, n);
    const Table table = Table::row_major(x.data(), n, 1000);
    Matrix out(padded(n), 1000);
    return seconds_of(
               [&] { load_columns({table, x.data()}, {0, n}, 0, 1000, out.data(), out.rows()); }) /
           x.size();
  });
  fit("step", kRates.step, {1000, 10'000, 100'000}, [](Index n) {
    Codes rows = first_codes(n);
    Random(0).shuffle(rows);
    const Vector in = Vector::Random(n);
    Vector out = Vector::Zero(n);
    return seconds_of([&] {
             for (Index i = 0; i < n; ++i) out[rows[i]] += in[i];
           }) /
           n;
  });
  fit("kernel_entry", kRates.kernel_entry, {100, 200, 400}, [&](Index n) {
    const Matrix products = Matrix::Random(n, n);
    const Vector norms = Vector::Ones(n);
    Matrix kernel;
    return seconds_of([&] { apply_kernel({}, 1, kernel = products, norms, norms, team); }) /
           products.size();
  });
  fit("call", kRates.call, {1, 2, 4}, [&](Index n) {
    const Matrix x = Matrix::Random(n, n);
    const Table table = Table::row_major(x.data(), n, n);
    const TableProducts products(table, x.col(0), true, team);
    return seconds_of([&] { products.times(x.col(0), team); });
  });
  std::puts("};");
}
