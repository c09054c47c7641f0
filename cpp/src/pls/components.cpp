#include "pls/components.hpp"

#include <cmath>

#include "support/leading.hpp"

namespace latentcv {
namespace {

// Sets `weight` to the leading left singular vector of `cross`, and returns its singular value
// squared, or 0 if only rounding is left.
double lead(Lane& lane, const Matrix& cross, Vector& weight) {
  const Space& space = lane.variables;
  const bool several = cross.cols() > 1;
  if (several) {
    weight.noalias() = cross * leading_eigenpair(cross.topRows(space.span),
                                                 cross.middleRows(space.dual, space.span))
                                   .vector;
  }
  const double* direction = several ? weight.data() : cross.data();
  const double norm = space.dot(direction, direction);
  if (!lane.carries(direction, norm, lane.summary.squares, several)) return 0;
  weight = ConstVectorMap(direction, space.length) * (1 / std::sqrt(norm));
  return norm;
}

void subtract_outer(Matrix& cross, const double* vector, const Eigen::Ref<const Vector>& factors) {
  for (Index k = 0; k < factors.size(); ++k)
    cross.col(k) -= factors[k] * ConstVectorMap(vector, cross.rows());
}

void project_out(const Space& space, Matrix& cross, const double* unit) {
  for (Index k = 0; k < cross.cols(); ++k) {
    cross.col(k) -= space.dot(unit, cross.col(k).data()) * ConstVectorMap(unit, cross.rows());
  }
}

// Orthonormalises column `count` of `basis` against those before it, unless nothing is left of it.
bool extend(Lane& lane, Matrix& basis, Index count, double source, double least_share = 0) {
  double* vector = basis.col(count).data();
  const double before = lane.variables.dot(vector, vector),
               norm = orthogonalise(lane.variables, basis, count, vector);
  if (!lane.carries(vector, norm, source, true) || norm <= least_share * before) return false;
  basis.col(count) /= std::sqrt(norm);
  return true;
}

// SIMPLS (de Jong 1993), NIPALS (Dayal and MacGregor 1997) and PLS-SVD differ only in what they
// take out of S = Z' F after each component. With one response the first two give the same scores.
Task deflate(Method method, Components& found, Matrix& cross, Index wanted) {
  Lane& lane = found.lane;
  const Space& space = lane.variables;
  const Index first = found.count, last = std::min(found.capacity, first + wanted);
  const bool simpls = method != Method::nipals && method != Method::svd && cross.cols() > 1;
  Vector weight(space.length);
  Matrix loadings(space.length, simpls ? last - first : 1);
  while (found.count < last) {
    const double strength = lead(lane, cross, weight);
    if (strength == 0 ||
        (method == Method::svd && strength / lane.energy <= 1e-20 * lane.summary.squares))
      break;
    co_await lane.forward(weight.data(), found.next());
    if (!found.accept(weight.data()) || found.count == last) break;
    if (method == Method::svd) {
      project_out(space, cross, weight.data());
      continue;
    }
    const Index known = simpls ? found.count - 1 - first : 0;
    co_await lane.adjoint(found.newest(), loadings.col(known).data());
    if (!simpls) {
      subtract_outer(cross, loadings.data(), found.newest_loadings());
    } else if (extend(lane, loadings, known, 1)) {
      project_out(space, cross, loadings.col(known).data());
    } else {
      break;
    }
  }
}

// Trygg and Wold (2002). Filtering Z is the same as keeping later scores orthogonal to the
// filter's, so Z itself never changes, and each longer filter extends the one before.
Task opls(const Recipe& recipe, Components& found, const Matrix& cross,
          const std::function<void(Index)>& done) {
  Lane& lane = found.lane;
  Matrix avoided(lane.variables.length, cross.cols() + found.capacity);
  Index known = 0;
  for (Index k = 0; k < cross.cols() && known < lane.rank_limit; ++k) {
    avoided.col(known) = cross.col(k);
    known += extend(lane, avoided, known, lane.summary.squares, 1e-22);
  }
  Vector weight(lane.variables.length);
  bool filtering = found.capacity > 0 && lead(lane, cross, weight) > 0;
  for (Index position = 0; position < std::ssize(recipe.filters); ++position) {
    const Index wanted = std::min(recipe.filters[position], found.capacity - 1);
    while (filtering && found.orthogonal < wanted &&
           known < lane.rank_limit + !lane.view.centred()) {
      found.count = found.orthogonal;
      co_await lane.forward(weight.data(), found.next());
      if (!(filtering = found.accept(weight.data()))) break;
      double* direction = avoided.col(known).data();
      co_await lane.adjoint(found.newest(), direction);
      if (!(filtering = extend(lane, avoided, known++, 1))) break;
      found.count = found.orthogonal;
      co_await lane.forward(direction, found.next());
      filtering = found.accept(direction);
      found.orthogonal = found.count;
    }
    found.count = found.orthogonal;
    Matrix remaining = cross;
    co_await deflate(Method::simpls, found, remaining, recipe.components);
    done(position);
  }
}

}  // namespace

Components::Components(Lane& lane, Index wanted)
    : lane(lane),
      capacity(std::min(wanted, lane.rank_limit)),
      scores(lane.samples.length, capacity),
      mixing(capacity, capacity),
      loadings(lane.view.steering.width + 1, capacity),
      weights(lane.view.keeps ? lane.variables.length : 0, capacity) {}

bool Components::accept(const double* weight) {
  mixing.col(count).setZero();
  const double norm = orthogonalise(lane.samples, scores, count, next(), mixing.col(count).data());
  if (!lane.resolves(weight, norm)) return false;
  mixing(count, count) = std::sqrt(norm);
  scores.col(count) *= 1 / mixing(count, count);
  lane.correlate(next(), loadings.col(count).data());
  weights.col(count) = ConstVectorMap(weight, weights.rows());
  ++count;
  return true;
}

Task find_components(const Recipe& recipe, Components& found,
                     const std::function<void(Index)>& done) {
  Lane& lane = found.lane;
  const Method method = recipe.model->method;
  if (method == Method::ncpls) {
    co_await ncpls(*recipe.model, found);
    done(0);
    co_return;
  }
  Matrix cross(lane.variables.length, lane.view.steering.width);
  co_await lane.cross(cross.data());
  if (method == Method::opls) {
    co_await opls(recipe, found, cross, done);
    co_return;
  }
  co_await deflate(
      method, found, cross,
      method == Method::svd ? std::min(recipe.components, cross.cols()) : recipe.components);
  done(0);
}

}  // namespace latentcv
