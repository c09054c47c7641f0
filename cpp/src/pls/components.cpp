#include "pls/components.hpp"

#include <cmath>

#include "linalg/gemm.hpp"
#include "linalg/leading_eigenpair.hpp"

namespace latentcv {
namespace {

// S = Z' F as it is deflated. With several responses S' S, or S S' if that is smaller, is carried
// along too, as forming it again for each component would cost more than all the rest.
class CrossCovariance {
 public:
  CrossCovariance(Lane& lane, Matrix values)
      : lane_(lane),
        space_(lane.variables),
        values_(std::move(values)),
        by_variables_(space_.dot_offset == 0 && space_.dot_length < values_.cols()) {}

  const Matrix& values() const { return values_; }

  // Sets `weight` to the leading left singular vector, and returns its singular value squared, or 0
  // if only rounding is left. The caller may promise that, for `in_turn` calls, it subtracts
  // nothing but each such weight.
  double lead(Vector& weight, Index in_turn = 1) {
    const bool several = values_.cols() > 1;
    if (several) {
      Vector top = leading_of_square(in_turn);
      if (by_variables_) top = (values_.topRows(space_.dot_length).transpose() * top).normalized();
      weight.noalias() = values_ * top;
    }
    const double* direction = several ? weight.data() : values_.data();
    const double norm = space_.dot(direction, direction);
    if (!lane_.weight_above_noise(direction, norm, lane_.summary.squares, several)) return 0;
    weight = ConstVectorMap(direction, space_.length) * (1 / std::sqrt(norm));
    return norm;
  }

  // S -= vector * factors', or without factors, the part of S along a unit vector.
  void subtract(const double* vector, const double* factors = nullptr) {
    const Index width = values_.cols();
    const ConstVectorMap column(vector, space_.length);
    if (width == 1 && factors) {
      values_.col(0) -= *factors * column;
      return;
    }
    along_.resize(width);
    for (Index k = 0; k < width; ++k) {
      along_[k] = space_.dot(vector, values_.col(k).data());
      values_.col(k) -= (factors ? factors[k] : along_[k]) * column;
    }
    const ConstVectorMap taken(factors ? factors : along_.data(), width);

    if (square_.size() == 0) return;
    const ConstVectorMap change(by_variables_ ? vector : taken.data(), square_.cols());
    if (by_variables_) {
      half_ = values_.topRows(space_.dot_length) * taken + taken.squaredNorm() / 2 * change;
    } else {
      half_ = along_ - space_.dot(vector, vector) / 2 * taken;
    }
    for (Index k = 0; k < square_.cols(); ++k)
      square_.col(k) -= change[k] * half_ + half_[k] * change;
  }

 private:
  Vector leading_of_square(Index in_turn) {
    if (values_.cols() > kStrip) lane_.config.team.checkpoint();
    const auto has_next = [&] {
      return taken_ < ahead_.count() && ahead_.values[taken_] > 1e-4 * ahead_.values[0];
    };
    if (!has_next() && in_turn > 4) {
      form_square();
      ahead_ = leading_eigenpairs(std::exchange(square_, {}), in_turn);
      taken_ = 0;
    }
    if (has_next()) return ahead_.vectors.col(taken_++);
    Eigenpair top;
    if (square_.size() > 0) top = leading_eigenpair(square_);
    // The updates are only as good as rounding on the scale at which the square was formed.
    if (!(top.value > 1e-2 * formed_at_)) {
      form_square();
      top = leading_eigenpair(square_);
      formed_at_ = top.value;
    }
    return std::move(top.vector);
  }

  void form_square() {
    if (by_variables_) {
      const Matrix turned = values_.topRows(space_.dot_length).transpose();
      square_ = symmetric_product(turned, turned);
    } else {
      square_ = symmetric_product(values_.topRows(space_.dot_length),
                                  values_.middleRows(space_.dot_offset, space_.dot_length));
    }
  }

  Lane& lane_;
  const Space& space_;
  Matrix values_, square_;
  Vector along_, half_;
  bool by_variables_;
  double formed_at_ = 0;
  Eigenpairs ahead_;
  Index taken_ = 0;
};

// Orthonormalises column `count` of `basis` against those before it, unless nothing is left of it.
bool extend(Lane& lane, Matrix& basis, Index count, double source, bool may_depend = false) {
  double* vector = basis.col(count).data();
  const double before = lane.variables.dot(vector, vector),
               norm = orthogonalise(lane.variables, basis, count, vector);
  if (!lane.weight_above_noise(vector, norm, source, true)) return false;
  // A vector that follows from the others leaves its own rounding, and that of the long sums that
  // made it, which grows with the rows if they are sorted by class.
  const bool is_rounding = norm <= 1e-22 * before ||
                           (norm <= 1e-12 * before && norm / lane.z_squared_norm <= 1e-24 * source);
  if (may_depend && is_rounding) return false;
  basis.col(count) /= std::sqrt(norm);
  return true;
}

// The weights of PLS-SVD do not depend on its scores, so one product makes them all.
Task singular_directions(Components& found, CrossCovariance cross) {
  Lane& lane = found.lane;
  Matrix weights =
      large_matrix(lane.variables.length, std::min(found.capacity, cross.values().cols()));
  Vector weight(lane.variables.length);
  Index count = 0;
  while (count < weights.cols() &&
         cross.lead(weight, weights.cols() - count) / lane.z_squared_norm >
             1e-20 * lane.summary.squares) {
    weights.col(count++) = weight;
    if (count < weights.cols()) cross.subtract(weight.data());
  }
  if (count > 0) co_await lane.forward(weights.data(), found.next(), count);
  while (found.count < count && found.accept(weights.col(found.count).data())) {
  }
}

// SIMPLS (de Jong 1993) and NIPALS (Dayal and MacGregor 1997) differ only in what they take out of
// S = Z' F after each component. With one response they give the same scores. `first_score`, unless
// null, is Z times the first weight.
Task deflate(Method method, Components& found, CrossCovariance cross, Index wanted,
             const double* first_score = nullptr) {
  Lane& lane = found.lane;
  const Space& space = lane.variables;
  const Index first = found.count, last = std::min(found.capacity, first + wanted);
  const bool simpls = method != Method::nipals && cross.values().cols() > 1;
  Vector weight(space.length);
  Matrix loadings(space.length, simpls ? last - first : 1);
  while (found.count < last) {
    if (cross.lead(weight) == 0) break;
    if (first_score && found.count == first) {
      std::copy_n(first_score, lane.samples.length, found.next());
    } else {
      co_await lane.forward(weight.data(), found.next());
    }
    if (!found.accept(weight.data()) || found.count == last) break;
    const Index known = simpls ? found.count - 1 - first : 0;
    co_await lane.adjoint(found.newest(), loadings.col(known).data());
    if (!simpls) {
      cross.subtract(loadings.data(), found.newest_loadings().data());
    } else if (extend(lane, loadings, known, 1)) {
      cross.subtract(loadings.col(known).data());
    } else {
      break;
    }
  }
}

Task without_filter(const SharedRun& shared_run, Components& found, Matrix products) {
  CrossCovariance cross(found.lane, std::move(products));
  if (shared_run.model->method == Method::svd) return singular_directions(found, std::move(cross));
  return deflate(shared_run.model->method, found, std::move(cross), shared_run.components);
}

// Trygg and Wold (2002). Filtering Z is the same as keeping later scores orthogonal to the
// filter's, so Z itself never changes, and each longer filter extends the one before.
Task opls(const SharedRun& shared_run, Components& found, const Matrix& cross,
          const std::function<void(Index)>& done) {
  Lane& lane = found.lane;
  Matrix avoided =
      large_matrix(lane.variables.length,
                   cross.cols() + std::min(found.capacity, shared_run.orthogonal_counts.back()));
  Index known = 0;
  for (Index k = 0; k < cross.cols() && known < lane.rank_limit; ++k) {
    avoided.col(known) = cross.col(k);
    known += extend(lane, avoided, known, lane.summary.squares, true);
  }
  Vector weight(lane.variables.length);
  CrossCovariance whole(lane, cross);
  bool filtering = found.capacity > 0 && whole.lead(weight) > 0;
  // The predictive weight is the same after every filter, and so is Z times it.
  Vector score(filtering ? lane.samples.length : 0);
  if (filtering) co_await lane.forward(weight.data(), score.data());
  for (Index position = 0; position < std::ssize(shared_run.orthogonal_counts); ++position) {
    const Index wanted = std::min(shared_run.orthogonal_counts[position], found.capacity - 1);
    while (filtering && found.orthogonal < wanted &&
           known < lane.rank_limit + !lane.config.centred()) {
      found.count = found.orthogonal;
      std::ranges::copy(score, found.next());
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
    co_await deflate(Method::simpls, found, whole, shared_run.components, score.data());
    done(position);
  }
}

}  // namespace

Components::Components(Lane& lane, Index wanted)
    : lane(lane),
      capacity(std::min(wanted, lane.rank_limit)),
      scores(large_matrix(lane.samples.length, capacity)),
      score_r(capacity, capacity),
      loadings(lane.config.y_basis.width + 1, capacity),
      weights(large_matrix(lane.config.for_final_model ? lane.variables.length : 0, capacity)) {}

bool Components::accept(const double* weight) {
  score_r.col(count).setZero();
  const double norm = orthogonalise(lane.samples, scores, count, next(), score_r.col(count).data());
  if (!lane.score_above_noise(weight, norm)) return false;
  score_r(count, count) = std::sqrt(norm);
  scores.col(count) *= 1 / score_r(count, count);
  lane.correlate(next(), loadings.col(count).data());
  weights.col(count) = ConstVectorMap(weight, weights.rows());
  ++count;
  return true;
}

Task find_components(const SharedRun& shared_run, Components& found,
                     const std::function<void(Index)>& done) {
  Lane& lane = found.lane;
  const Method method = shared_run.model->method;
  if (method == Method::ncpls) {
    co_await ncpls(*shared_run.model, found);
    done(0);
    co_return;
  }
  Matrix cross = large_matrix(lane.variables.length, lane.config.y_basis.width);
  co_await lane.cross(cross.data());
  if (method == Method::opls) {
    co_await opls(shared_run, found, cross, done);
    co_return;
  }
  Task deflation = without_filter(shared_run, found, std::move(cross));
  co_await deflation;
  done(0);
}

}  // namespace latentcv
