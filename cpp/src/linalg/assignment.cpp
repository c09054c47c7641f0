#include "linalg/assignment.hpp"

namespace latentcv {

// The Hungarian method: each row enters along the cheapest path that ends at a free column, and
// prices keep every reduced cost at or above zero, so that Dijkstra's search finds it.
Codes best_assignment(const Matrix& gains) {
  const auto size = static_cast<Code>(gains.rows());
  Codes row_of(size + 1, -1), came_from(size);
  Vector row_prices = Vector::Zero(size), column_prices = Vector::Zero(size + 1);
  for (Code entering = 0; entering < size; ++entering) {
    Code column = size;  // A spare one, where the path starts.
    row_of[column] = entering;
    Vector slack = Vector::Constant(size, std::numeric_limits<double>::infinity());
    std::vector<char> reached(size + 1);
    while (row_of[column] >= 0) {
      reached[column] = true;
      const Code row = row_of[column];
      Code nearest = -1;
      for (Code j = 0; j < size; ++j) {
        if (reached[j]) continue;
        const double cost = -gains(row, j) - row_prices[row] - column_prices[j];
        if (column == size || cost < slack[j]) slack[j] = cost, came_from[j] = column;
        if (nearest < 0 || slack[j] < slack[nearest]) nearest = j;
      }
      const double step = slack[nearest];
      for (Code j = 0; j <= size; ++j) {
        if (reached[j]) {
          row_prices[row_of[j]] += step;
          column_prices[j] -= step;
        } else {
          slack[j] -= step;
        }
      }
      column = nearest;
    }
    for (; column != size; column = came_from[column]) row_of[column] = row_of[came_from[column]];
  }
  row_of.pop_back();
  return row_of;
}

}  // namespace latentcv
