// N-way canonical PLS (Liland, Indahl, Skogholt and Mishra 2022), with the sample weights in every
// inner product.
#include <array>
#include <cmath>

#include "linalg/factorisations.hpp"
#include "linalg/leading_eigenpair.hpp"
#include "pls/algorithms.hpp"
#include "pls/rank_one.hpp"

namespace latentcv {
namespace {

// A column counts towards a rank while this share of its norm is left. That is far above rounding,
// and a later column must lead by `kClearLead` to be preferred, so rounding decides nothing.
constexpr double kRankShare = 1e-10, kClearLead = 1.001;
// A residual response under this share of |F| has been fitted.
constexpr double kFittedShare = 1e-13;
// Two spans share a direction if the sine of its angle is under this.
constexpr double kSharedSine = 1e-5;
// A unit profile that orthogonalisation leaves this squared norm of has no direction of its own.
constexpr double kProfileLeft = 1e-16;

// The slow norm that cannot overflow or underflow, but only where the plain one might have.
double safe_norm(const Eigen::Ref<const Vector>& vector) {
  const double norm = vector.norm();
  return norm > 1e-140 && norm < 1e140 ? norm : vector.stableNorm();
}

// left' * right. With few columns, a general product would spend its time on repacking them.
Matrix inner_products(const Eigen::Ref<const Matrix>& left, const Eigen::Ref<const Matrix>& right) {
  if (std::min(left.cols(), right.cols()) <= 12) return left.transpose().lazyProduct(right);
  return left.transpose() * right;
}

// An orthonormal basis of some columns, and those that it was made from.
struct Basis {
  Matrix vectors;
  std::vector<Index> pivots;
};

// Gram-Schmidt with column pivoting: takes the column with most left of its entry of `sizes`, while
// its norm is over `floor`.
Basis pivoted_basis(Matrix columns, const Vector& sizes, double floor, Team& team) {
  const Space space{columns.rows(), columns.rows()};
  Basis basis{Matrix(columns.rows(), std::min(columns.rows(), columns.cols())), {}};
  Codes open = first_codes(columns.cols());
  for (Index rank = 0; rank < basis.vectors.cols(); ++rank) {
    if (rank > 0) team.checkpoint();
    Index pivot = -1;
    double most = kRankShare, length = 0;
    for (const Index k : open) {
      const double norm = safe_norm(columns.col(k));
      if (norm > floor && norm > kClearLead * most * sizes[k])
        most = norm / sizes[k], length = norm, pivot = k;
    }
    if (pivot < 0) break;
    auto added = basis.vectors.col(rank);
    added = columns.col(pivot) / length;
    added *= 1 / std::sqrt(orthogonalise(space, basis.vectors, rank, added.data()));
    basis.pivots.push_back(pivot);
    std::erase(open, pivot);
    for (const Index k : open) columns.col(k) -= columns.col(k).dot(added) * added;
  }
  basis.vectors.conservativeResize(Eigen::NoChange, std::ssize(basis.pivots));
  return basis;
}

// The unit combination of `scores` that is closest in angle to `targets`; both are orthonormal.
// With few rows the two spans share several directions, and the one that holds most of the
// `candidates` that made the scores wins.
Eigenpair closest_direction(const Matrix& scores, const Matrix& targets,
                            const Eigen::Ref<const Matrix>& candidates, Team& team) {
  const Matrix cosines = inner_products(targets, scores);
  Eigenpair best = leading_right(cosines);
  if (best.value < 1 - square(kSharedSine)) return best;
  const Matrix apart = pivoted_basis((scores - targets * cosines).transpose(),
                                     Vector::Ones(scores.rows()), kSharedSine, team)
                           .vectors;
  if (scores.cols() - apart.cols() < 2) return best;
  const Matrix covariances = candidates.transpose() * scores;
  best.vector = leading_right(covariances - covariances * apart * apart.transpose()).vector;
  return best;
}

// The combination of the candidate weights whose scores correlate best with the residual response.
Task canonical_weight(Components& found, const Matrix& cross, const Matrix& residual,
                      Vector& weight, double& correlation) {
  Lane lane = found.lane;
  weight.setZero();
  const Basis targets =
      pivoted_basis(residual, residual.colwise().norm(),
                    kFittedShare * std::sqrt(lane.summary().squares), lane.config().team);
  if (targets.pivots.empty()) co_return;
  // A response that follows from the others gives a weight that follows from theirs.
  std::vector<Index> used = targets.pivots;
  for (Index k = residual.cols(); k < cross.cols(); ++k) used.push_back(k);
  std::erase_if(used, [&](Index k) {
    return !lane.weight_above_noise(cross.col(k).data(), cross.col(k).squaredNorm(),
                                    lane.summary().squares, true);
  });
  if (used.empty()) co_return;
  const Matrix candidates = cross(Eigen::seqN(0, cross.rows()), used);
  Matrix scores(lane.samples().length, candidates.cols());
  co_await lane.forward(candidates.data(), scores.data(), candidates.cols());
  const Index rows = lane.samples().dot_length;
  Vector sizes(scores.cols());
  for (Index k = 0; k < scores.cols(); ++k) sizes[k] = safe_norm(scores.col(k).head(rows));
  for (Index k = 0; lane.config().extras > 0 && k < scores.cols(); ++k) {
    orthogonalise(lane.samples(), found.scores, found.count, scores.col(k).data());
  }
  const Basis spanned = pivoted_basis(scores.topRows(rows), sizes, 0, lane.config().team);
  if (spanned.pivots.empty()) co_return;
  const Eigenpair best =
      closest_direction(spanned.vectors, targets.vectors, scores.topRows(rows), lane.config().team);
  correlation = std::min(1.0, std::sqrt(best.value));
  // Of the combinations that give this score, the shortest favours no candidate.
  const Vector units = (sizes.array() > 0).select(sizes.cwiseInverse(), 0);
  const auto [q, r] =
      orthogonalise(units.asDiagonal() * inner_products(scores.topRows(rows), spanned.vectors));
  const Vector mix = q * r.transpose().triangularView<Eigen::Lower>().solve(best.vector);
  weight.noalias() = candidates * units.cwiseProduct(mix);
  if (const double norm = safe_norm(weight); norm > 0) weight /= norm;
}

// With one response the only candidate is the canonical one, and its correlation steers nothing, so
// one product at the end serves all the components.
Task report_correlations(Components& found, const Matrix& candidates) {
  Lane lane = found.lane;
  Matrix images = large_matrix(lane.samples().length, found.count);
  co_await lane.forward(candidates.data(), images.data(), found.count, false);
  const Index rows = lane.response().rows();
  Vector residual = rows > 0 ? Vector(lane.response().col(0)) : Vector();
  double rest = lane.summary().squares;
  for (Index a = 0; a < found.count; ++a) {
    const double* image = images.col(a).data();
    double products[2];
    if (rows > 0) {
      products[0] = residual.dot(images.col(a).head(rows));
      rest = residual.squaredNorm();
      residual -= found.y_loadings(0, a) * found.scores.col(a).head(rows);
    } else {
      // Without the rows, the residual is known only as a difference.
      lane.require_precision(rest > precision::kLeastResidual * lane.summary().squares);
      lane.correlate(image, products);
      for (Index b = 0; b < a; ++b)
        products[0] -=
            found.y_loadings(0, b) * lane.samples().dot(image, found.scores.col(b).data());
    }
    found.modes.correlations[a] =
        std::min(1.0, std::abs(products[0]) / std::sqrt(rest * lane.samples().dot(image, image)));
    rest -= square(found.y_loadings(0, a));
  }
}

// Replaces the weight with its `closest` outer product. False if a mode has no direction left.
bool make_multilinear(const Ncpls& options, Components& found, RankOne closest, Vector& weight) {
  const LaneConfig& config = found.lane.config();
  const std::vector<Index>&shape = config.source.x.shape, &masked = config.source.x.masked;
  ModeRecord& record = found.modes;
  if (config.for_final_model) {
    Vector product;
    masked_product(closest.modes, masked, product);
    record.errors.back() = (weight - weight.dot(product) * product).norm();
  }
  record.sweeps.back() = static_cast<double>(closest.sweeps);
  record.converged.back() = closest.converged;
  const bool keeps_modes = config.for_final_model || options.orthogonalize_modes;
  for (std::size_t j = 0; keeps_modes && j < shape.size(); ++j) {
    Vector& mode = closest.modes[j];
    if (record.weights.size() == j) record.weights.emplace_back(shape[j], found.capacity);
    if (options.orthogonalize_modes) {
      if (!(orthogonalise({shape[j], shape[j]}, record.weights[j], found.count, mode.data()) >
            kProfileLeft))
        return false;
      mode.normalize();
    }
    record.weights[j].col(found.count) = mode;
  }
  masked_product(closest.modes, masked, weight);
  return true;
}

}  // namespace

Task ncpls(const Ncpls& options, Components& found) {
  Lane lane = found.lane;
  const Index width = lane.responses();
  const bool canonical = width + lane.config().extras > 1,
             reports = lane.config().for_final_model && !canonical;
  const bool multilinear =
      options.multilinear &&
      (lane.config().for_final_model || shapes_weights(options, lane.config().source.x.shape));
  Matrix cross(lane.variables().length, width + lane.config().extras), residual;
  co_await lane.cross(cross.data());
  if (canonical) residual = lane.response().leftCols(width);
  Vector weight(lane.variables().length);
  Matrix taken(lane.variables().length, canonical ? found.capacity : 0);
  Matrix candidates = large_matrix(lane.variables().length, reports ? found.capacity : 0);
  ModeRecord& record = found.modes;
  const std::array lists{&record.correlations, &record.errors, &record.sweeps, &record.converged};
  for (auto* list : lists) list->reserve(found.capacity);
  while (found.count < found.capacity) {
    double correlation = kNaN;
    if (canonical) {
      co_await canonical_weight(found, cross, residual, weight, correlation);
      if (weight.isZero(0)) break;
    } else {
      const double norm = lane.variables().dot(cross.data(), cross.data());
      if (!lane.weight_above_noise(cross.data(), norm, lane.summary().squares, false)) break;
      weight = cross.col(0) * (1 / std::sqrt(norm));
      if (reports) candidates.col(found.count) = weight;
    }
    record.correlations.push_back(correlation);
    record.errors.push_back(0);
    record.sweeps.push_back(0);
    record.converged.push_back(1);
    if (multilinear) {
      const Predictors& x = lane.config().source.x;
      RankOne closest;
      if (lane.finds_singular_pairs() && x.masked.empty()) {
        SingularPair pair;
        co_await lane.singular_pair(weight.data(), pair);
        closest = rank_one(std::move(pair));
      } else {
        closest = masked_rank_one(weight, x.shape, x.masked, options.max_iter, options.tol,
                                  lane.config().team);
      }
      if (!make_multilinear(options, found, std::move(closest), weight)) break;
    }
    co_await lane.forward(weight.data(), found.next());
    if (!found.accept(weight.data()) || found.count == found.capacity) break;
    if (canonical) {
      auto newest = taken.col(found.count - 1);
      newest = weight;
      newest *=
          1 / std::sqrt(orthogonalise(lane.variables(), taken, found.count - 1, newest.data()));
    }
    // A block of lanes is faster the less room it takes.
    Vector& loading = weight;
    co_await lane.adjoint(found.newest(), loading.data());
    for (Index k = 0; k < width; ++k) {
      const double along = found.newest_y_loadings()[k];
      cross.col(k) -= along * loading;
      if (!canonical) continue;
      residual.col(k) -= along * ConstVectorMap(found.newest(), residual.rows());
      // What is left of Z' F is orthogonal to every weight so far. Rounding along those would be
      // magnified in the candidates' scores, which nothing else cleans.
      orthogonalise(lane.variables(), taken, found.count, cross.col(k).data());
    }
  }
  for (auto* list : lists) list->resize(found.count);
  if (reports && found.count > 0) co_await report_correlations(found, candidates);
}

}  // namespace latentcv
