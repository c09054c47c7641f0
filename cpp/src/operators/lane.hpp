#pragma once

#include "data/response_basis.hpp"
#include "model/learner.hpp"
#include "operators/task.hpp"

namespace latentcv {

/// What the lanes of one operator have in common.
struct LaneConfig {
  const Source& source;
  /// Stands for all the models in its scaling, kernel and class weights.
  const Model& model;
  const ResponseBasis& y_basis;
  /// For a model's long steps to check whether the call was cancelled.
  Team& team;
  Index extras = 0;
  /// The most components, orthogonal ones included, that a model asks for.
  Index components = 1;
  /// Whether the lanes keep what a fitted model needs to score new rows.
  bool for_final_model = false;
  bool multilinear = false;
  /// SIMPLS and NIPALS give a vanishing direction a vanishing share of the prediction, so its
  /// rounding is harmless. PLS-SVD and OPLS use such a direction at full strength.
  bool needs_weak_directions = false;
  /// In any one partition of the run.
  Index most_folds = 0;

  /// Distances do not depend on the centre, and keep their digits only about it.
  bool centred() const {
    return model.kernel == Kernel::rbf ||
           (model.scaling != Scaling::none && model.scaling != Scaling::scale);
  }
  bool scaled() const { return model.scaling != Scaling::none && model.scaling != Scaling::center; }
  /// The scale of a single response changes nothing.
  bool scales_y() const { return model.scale_y && y_basis.width > 1; }
  bool has_kernel() const { return model.kernel != Kernel::linear; }
  /// Whether the kernel's columns are themselves the predictors.
  bool direct_kernel() const { return has_kernel() && model.method == Method::simpls; }
  bool centred_scores() const { return centred() || has_kernel(); }
};

/// How an operator stores the vectors of one space. Linear combinations act on all `length`
/// entries. Inner products read `span` entries from the start of one vector and from `dot_offset`
/// in the other; the remaining entries ride along.
struct Space {
  Index length = 0;
  Index dot_length = 0;
  Index dot_offset = 0;

  double dot(const double* a, const double* b) const {
    return ConstVectorMap(a, dot_length).dot(ConstVectorMap(b + dot_offset, dot_length));
  }
};

/// Removes from `vector` its part along the first `count` orthonormal columns of `basis`, adds what
/// it removed to `overlaps` unless that is null, and returns the squared norm of the rest.
double orthogonalise(const Space& space, const Matrix& basis, Index count, double* vector,
                     double* overlaps = nullptr);

/// The scores of a lane's scored rows. An operator without rows first gets rotations here, and
/// replaces them with scores in storage that many lanes share.
class Scores {
 public:
  Scores(Matrix values = {}) : own_(std::move(values)) {}
  Scores(std::shared_ptr<const Buffer> storage, Eigen::Map<Matrix> values)
      : storage_(std::move(storage)),
        data_(values.data()),
        rows_(values.rows()),
        cols_(values.cols()) {}

  Eigen::Map<const Matrix> values() const {
    return storage_ ? Eigen::Map<const Matrix>(data_, rows_, cols_)
                    : Eigen::Map<const Matrix>(own_.data(), own_.rows(), own_.cols());
  }

 private:
  Matrix own_;
  std::shared_ptr<const Buffer> storage_;
  const double* data_ = nullptr;
  Index rows_ = 0, cols_ = 0;
};

/// A lane's training response, in the steering's columns.
struct ResponseSummary {
  Vector mean;           ///< Less the steering's origin.
  double squares = 0;    ///< Of the response that the model sees.
  double variation = 0;  ///< The same about the mean.
  Vector factors;        ///< What the model multiplies each response by. Empty for 1.
};

/// Z = (X - mean) * factor, with statistics from a lane's training rows.
struct ColumnScaling {
  Vector mean;
  Vector factor;
  Vector squares;             ///< Of each column of Z.
  Vector offset = {};         ///< The mean less the shift of the sums, without rounding.
  Vector deviations = {};     ///< Of each column of X, if the view keeps.
  double total_variance = 0;  ///< Of Z, if the view has a kernel.
};

/// One fit's view of the data: the weighted, preprocessed training matrix Z as a map from the space
/// of variables to the space of samples. Models are written against this alone.
class Lane {
 public:
  enum class Product { forward, adjoint, cross };
  struct Request {
    Product product;
    const double* in;
    double* out;
    Index count = 0;
    /// Whether an adjoint may be asked of what a forward makes.
    bool adjoint_follows = true;
  };
  struct [[nodiscard]] Step {
    Lane& lane;
    bool await_ready() const { return lane.serve(); }
    void await_suspend(std::coroutine_handle<> handle) const { lane.paused = handle; }
    void await_resume() const {}
  };

  Lane(const LaneConfig& config, Fold fold);
  virtual ~Lane() = default;

  const LaneConfig& config;
  const Fold fold;
  Space samples, variables;
  /// The entries of a sample vector, after its span, that give the scores of held-out rows.
  Index scored = 0;
  Index rank_limit = 0;
  /// The squared Frobenius norm of Z, or a modest bound on it.
  double z_squared_norm = 0;
  ResponseSummary summary;
  /// The spans of F, of any additional responses, and of the constant if scores are not centred.
  /// Empty if the operator does not hold rows.
  Matrix response;
  /// Filled if the view keeps.
  ColumnScaling columns;
  Vector kernel_means;
  /// Rounding may have spoiled this fit, which must be redone on a more stable operator.
  bool lost_precision = false;

  /// out = Z in, for `count` vectors that follow one another.
  Step forward(const double* in, double* out, Index count = 1, bool adjoint_follows = true) {
    return ask({Product::forward, in, out, count, adjoint_follows});
  }
  /// out = Z' in.
  Step adjoint(const double* in, double* out, Index count = 1) {
    return ask({Product::adjoint, in, out, count});
  }
  /// out = Z' [F, additional responses].
  Step cross(double* out) {
    return ask({Product::cross, response.data(), out, config.y_basis.width + config.extras});
  }

  /// Writes F' t, and then the weighted sum of t.
  virtual void correlate(const double* score, double* out) const;

  /// Whether a variable vector, made from a sample vector of squared norm `source`, is more than
  /// rounding. `sets_direction` says that its inner products with others will set a direction.
  virtual bool weight_above_noise(const double* vector, double squared_norm, double source,
                                  bool sets_direction);
  /// Whether the orthogonalised score of a unit `weight` is more than rounding.
  virtual bool score_above_noise(const double* weight, double squared_norm);

  /// The operator's side: the product waited for, and where to go on once it is written.
  Request request{};
  std::coroutine_handle<> paused;

 protected:
  /// Completes `request` and returns true, unless it needs the operator.
  virtual bool serve() = 0;

  /// The smallest score, in squares beside Z, that a squared operator is trusted with. Rounding
  /// then moves predictions by about 1e-8 of the response's standard deviation at worst.
  static constexpr double kResolution = 1e-6;

 private:
  Step ask(Request wanted) {
    request = wanted;
    return {*this};
  }
};

/// A lane whose sample vectors list its rows: the training rows, each times the root of its weight,
/// then the scored rows.
class RowLane : public Lane {
 public:
  RowLane(const LaneConfig& config, Fold fold);

  /// Empty if all the weights are 1.
  Vector roots;

  /// The vector `index` of the request.
  const double* input(Index index) const;
  double* output(Index index) const;

  /// Writes the training entries of `in`, weighted and centred, to out[row of X].
  void scatter(const double* in, double* out) const;
  /// The reverse, for the scored rows too.
  void gather(const double* in, double* out) const;
};

}  // namespace latentcv
