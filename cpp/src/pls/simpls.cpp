// SIMPLS (de Jong 1993) and NIPALS (Dayal and MacGregor 1997). For each component both take the
// leading left singular vector of S = Z'F as the weight w, orthonormalise the score t = Z w, and
// find the loading p = Z't. They differ only in how they deflate S. SIMPLS projects it off an
// orthonormal basis of the loadings, and NIPALS subtracts p (F't)'. With one response both give the
// same scores.
#include "pls/algorithms.hpp"

namespace latentcv {

Task simpls(Algorithm algorithm, Components& found, CrossCovariance cross, Index wanted,
            const double* first_score) {
  Lane lane = found.lane;
  const Space& space = lane.variables();
  const Index first = found.count, last = std::min(found.capacity, first + wanted);
  const bool deflates_by_projection = algorithm != Algorithm::nipals && cross.responses() > 1;
  Vector weight(space.length);
  Matrix loadings(space.length, deflates_by_projection ? last - first : 1);
  while (found.count < last) {
    if (cross.leading_weight(weight) == 0) break;
    if (first_score && found.count == first) {
      std::copy_n(first_score, lane.samples().length, found.next());
    } else {
      co_await lane.forward(weight.data(), found.next());
    }
    if (!found.accept(weight.data()) || found.count == last) break;
    const Index basis_size = deflates_by_projection ? found.count - 1 - first : 0;
    co_await lane.adjoint(found.newest(), loadings.col(basis_size).data());
    found.keep_loading(loadings.col(basis_size).data());
    if (!deflates_by_projection) {
      cross.subtract(loadings.data(), found.newest_y_loadings().data());
    } else if (extend_basis(lane, loadings, basis_size, 1)) {
      cross.subtract(loadings.col(basis_size).data());
    } else {
      break;
    }
  }
}

}  // namespace latentcv
