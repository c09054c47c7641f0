#pragma once

#include <memory>

#include "latentcv/types.hpp"

namespace latentcv {

struct Device;

enum class Method { simpls, nipals, svd, opls, ncpls, fpca };
enum class Scaling { none, center, autoscale, pareto, scale, dimension_sd };
enum class Kernel { linear, rbf, poly };
enum class Decision { lda, argmax };

/// What became of one fit. From `separated` on it has failed, and scores NaN.
enum class Status : Code {
  ok,
  no_components,
  one_class,
  missing_class,
  not_converged,
  separated,
  diverged,
  rank_deficient,
  single_class,
  hidden_window,
};

/// Preprocessed rows, kept alive by `owner`.
struct Preprocessed {
  Table x;
  std::vector<Index> shape;
  std::shared_ptr<const void> owner;
  std::vector<double> grid = {};  ///< The times of the points, for FPCA without a grid of its own.
};

/// Learns from the rows `train` of X and the rows `responses` of y. Returns the transformed
/// `train` rows, followed by the transformed `scored` rows.
using Preprocess = std::function<Preprocessed(
    std::span<const Code> train, std::span<const Code> scored, std::span<const Code> responses)>;

/// One configuration and the component counts to try. Callbacks run on the calling thread.
struct Model {
  Method method = Method::simpls;
  std::vector<Index> counts = {1, 2};  ///< Ascending. `fit` uses the last.
  Scaling scaling = Scaling::center;
  /// Divides each response by its training standard deviation. If any model of a run does, metrics
  /// that pool several responses measure each one's errors in that unit.
  bool scale_y = false;
  Index n_orthogonal = 1;

  /// With `nipals` a kernel gives Rosipal and Trejo's model, and with `simpls` the direct one.
  Kernel kernel = Kernel::linear;
  /// 0 means one over the total variance of the scaled training rows, with the mean variance of a
  /// column rounded to a power of 4.
  double gamma = 0;
  int degree = 3;
  double coef0 = 1;

  Decision decision = Decision::lda;
  /// Instead of `decision`: the class of each row of the (rows, classes) predicted indicators.
  std::function<Codes(const Array<double>&)> decide;
  bool balance_classes = false;
  std::vector<double> class_weights;

  bool multilinear = true;
  bool orthogonalize_modes = false;
  bool center_y = true;
  Index max_iter = 500;
  double tol = 1e-10;

  std::vector<double> grid;
  double variance_share = 0;  ///< If positive, it sets the count of FPCA's `fit`.
  bool firth = false;
  Index gap_blocks = 20;
  Index gap_buffer = 2;

  /// Refitted on every training set. Models that point to the same one share its results.
  std::shared_ptr<const Preprocess> preprocess;

  /// Runs the products with X (latentcv/device.hpp). Null for the CPU.
  const Device* device = nullptr;
};

}  // namespace latentcv
