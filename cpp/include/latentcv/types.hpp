// The tables, arrays and errors of the public interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace latentcv {

using Index = std::ptrdiff_t;
/// A row number, or the code of a class, group, stratum or fold.
using Code = std::int32_t;
using Codes = std::vector<Code>;

/// A borrowed matrix of doubles or floats. Strides count elements, and one of them is 1.
struct Table {
  const void* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;
  bool single_precision = false;
  /// Where each column starts, if they are not evenly spaced, as in a multiway array in Fortran
  /// order. `row_stride` must then be 1 and `col_stride` 0.
  const Index* col_starts = nullptr;

  Index col_start(Index col) const { return col_starts ? col_starts[col] : col * col_stride; }

  static Table row_major(const double* values, Index rows, Index cols) {
    return {values, rows, cols, cols, 1, false};
  }
  static Table column_major(const double* values, Index rows, Index cols) {
    return {values, rows, cols, 1, rows, false};
  }
};

/// An owned array in C order.
template <class T>
struct Array {
  std::vector<Index> shape;
  std::vector<T> values;

  Array() = default;
  explicit Array(std::vector<Index> extents, T fill = T{})
      : shape(std::move(extents)),
        values(std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies<>()), fill) {}

  /// The start of the slice `i` of the first axis.
  T* operator[](Index i) { return values.data() + i * (std::ssize(values) / shape[0]); }
  const T* operator[](Index i) const { return values.data() + i * (std::ssize(values) / shape[0]); }
};

// Bad arguments throw std::invalid_argument.

/// A value of X that cannot be used, such as NaN. `col` counts the cells of a flattened sample.
struct CellError : std::invalid_argument {
  CellError(const std::string& message, Index row, Index col)
      : std::invalid_argument(message), row(row), col(col) {}
  Index row, col;
};

/// A regression that must not be used: separated, not converged or rank deficient.
struct FitError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A back end that cannot run the request.
struct BackendError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A request that needs more memory than the process can have. Thrown before the work starts.
struct TooLargeError : std::length_error {
  using std::length_error::length_error;
};

}  // namespace latentcv
