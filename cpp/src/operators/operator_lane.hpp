// The operator's side of a lane: its storage, and the product that it waits for. Models use it only
// through `Lane`, whose header defines the symbols.
//
// Each operator stores its vectors in the way that makes one of the two products free:
//
//   lane        variable vector     sample vector
//   ColumnLane  w                   t on the training rows, then on the scored rows
//   KernelLane  K u, then u         t on the training rows, then on the scored rows
//   MomentLane  w                   Z't, then r, where t = Z r
//
// For a final model there are no scored rows, and the rotation that gives t follows in their place.
// So in every layout, what a model reads from a score starts right after its `dot_length` entries.
#pragma once

#include "linalg/gram_schmidt.hpp"
#include "operators/lane_config.hpp"
#include "operators/task.hpp"
#include "support/precision.hpp"

namespace latentcv {

struct SingularPair;

/// The (scored rows, components) scores of one fit. An operator without rows first gets rotations
/// here, and replaces them with scores in storage that many lanes share.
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

/// Statistics of a lane's training response, in the columns of the response basis.
struct ResponseSummary {
  Vector mean;           ///< The weighted mean, less the basis's origin.
  double squares = 0;    ///< |F|^2.
  double variation = 0;  ///< The sum of squares about the mean, which is |F|^2 if F is centred.
  Vector factors;        ///< What the model multiplies each response by. Empty for 1.
};

/// Z = (X - mean) * factor, with statistics from a lane's training rows. Each vector has p entries.
struct ColumnScaling {
  Vector mean;
  Vector factor;
  Vector squares;             ///< The squared norm of each column of Z.
  Vector offset = {};         ///< The mean less the shift of the sums, without rounding.
  Vector deviations = {};     ///< The standard deviations of X, for a final model.
  Vector block_scales = {};   ///< What each block was divided by, if blocks are scaled.
  double total_variance = 0;  ///< The sum of the variances of Z, for a kernel.
};

/// One fit as its operator holds it. `Lane`'s accessors of the same names document the fields.
class OperatorLane {
 public:
  enum class Product { forward, adjoint, cross, singular_pair };
  /// A product with `count` vectors that follow one another in `in` and in `out`.
  struct Request {
    Product product;
    const double* in;
    double* out;
    Index count = 0;
    /// True if Z't may be needed next, so that the operator can compute it in the same pass.
    bool adjoint_follows = true;
    /// Takes the place of `out` for a singular pair.
    SingularPair* pair = nullptr;
  };

  OperatorLane(const LaneConfig& config, Fold fold);
  virtual ~OperatorLane() = default;

  const LaneConfig& config;
  const Fold fold;
  Space samples, variables;
  /// The entries of a sample vector, after its `dot_length`, that give the scores of scored rows.
  Index scored = 0;
  Index rank_limit = 0;
  double z_squared_norm = 0;
  ResponseSummary summary;
  Matrix response;
  ColumnScaling columns;
  Vector kernel_means;
  bool lost_precision = false;
  bool finds_singular_pairs = false;

  /// The product that the model waits for, and where it goes on once that is written.
  Request request{};
  std::coroutine_handle<> paused;

  /// Completes `request` and returns true, unless that needs a product with X.
  virtual bool serve() = 0;
  virtual void correlate(const double* score, double* out) const;
  virtual bool weight_above_noise(const double* vector, double squared_norm, double source,
                                  bool sets_direction);
  virtual bool score_above_noise(const double* weight, double squared_norm);
  virtual bool forward_listed(Rows, const double*, double*) { return false; }
  virtual bool adjoint_listed(Rows, const double*, double*) { return false; }
  /// Throws std::logic_error unless the lane holds its rows.
  virtual void scatter(const double* in, double* out) const;
};

/// A lane whose sample vectors list its rows: the training rows, each times the root of its weight,
/// then the scored rows.
class RowLane : public OperatorLane {
 public:
  RowLane(const LaneConfig& config, Fold fold);

  /// The roots of the training weights. Empty if all are 1.
  Vector roots;

  /// The vector `index` of the request.
  const double* input(Index index) const;
  double* output(Index index) const;

  /// Writes the training entries of `in`, weighted and centred, to out[row of X].
  void scatter(const double* in, double* out) const final;
  /// Reads in[row of X] into the sample vector `out`, centred and weighted.
  void gather(const double* in, double* out) const;
};

/// A lane whose variable vectors have one entry per column, and whose operator multiplies by X.
class ColumnLane : public RowLane {
 public:
  ColumnLane(const LaneConfig& config, Fold fold, Index cols);

  /// Multiplies a variable vector by the columns' factors, which are 1 until `columns` is set.
  void apply_factors(const double* in, double* out) const;
  /// Writes the forward product `index` of the request, given its value on every row of X.
  void finish_forward(Index index, const double* product) const;
};

}  // namespace latentcv
