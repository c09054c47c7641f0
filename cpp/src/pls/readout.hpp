// The last step of a prediction, which is linear in the scores for nearly every PLS model.
#pragma once

#include "pls/state.hpp"

namespace latentcv {

/// The map to a fitted model's responses or class scores, for one number of components.
class Readout {
 public:
  /// False if a function decides the class, or if LDA lacks a class. `Predictor` serves those.
  static bool suits(const Model& model, const StateView& state);

  /// Borrows the arrays that `prepare_predictions` made, if `state` has them for this count.
  Readout(const Model& model, const StateView& state, Index count);
  Readout(const Readout&) = delete;

  /// LDA's two class scores are opposite, so it has one output: the second class's.
  Index outputs() const { return outputs_; }
  Index count() const { return map_.rows - 1; }
  /// (outputs, count): the slopes on the first columns of `x_scores`.
  Columns<const double> slopes() const { return {values(map_), map_.cols}; }
  ConstVectorMap intercepts() const { return {values(map_) + count() * map_.cols, outputs_}; }

  /// Whether there are `weights`. A few outputs are less work than the scores that they follow
  /// from.
  bool has_weights() const { return weights_.rows > 0; }
  /// (variables, outputs): the slopes on X less its mean.
  Eigen::Map<const Matrix> weights() const { return {values(weights_), weights_.cols, outputs_}; }

  /// The arrays that it had to work out.
  State release() && { return std::move(own_); }

 private:
  static const double* values(const Table& table) { return static_cast<const double*>(table.data); }

  Index outputs_;
  State own_;
  Table map_, weights_;
};

}  // namespace latentcv
