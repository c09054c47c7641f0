// Cells: the sets of rows that several partitions all keep together. Every training set of those
// partitions is a union of cells, so a sum over its rows needs to be taken only once per cell.
#pragma once

#include "support/dense.hpp"

namespace latentcv {

struct Cells {
  /// Starts with all `rows` in cell 0.
  explicit Cells(Index rows) : of_row(rows, 0) {}

  /// Splits each cell by `label_of(row)`, which lies in 0..labels-1. Cells are numbered in order of
  /// appearance.
  template <class LabelOf>
  void refine(Index labels, const LabelOf& label_of) {
    Codes renamed(count * labels, -1);
    count = 0;
    for (Index row = 0; row < std::ssize(of_row); ++row) {
      Code& cell = renamed[of_row[row] * labels + label_of(row)];
      if (cell < 0) cell = static_cast<Code>(count++);
      of_row[row] = cell;
    }
  }

  Codes of_row;
  Index count = 1;
};

}  // namespace latentcv
