#include "fpca/held_out.hpp"

#include "fpca/regression.hpp"

namespace latentcv::fpca {
namespace {

class HeldOutCurves final : public HeldOut {
 public:
  HeldOutCurves(Matrix errors, Index rank) : errors_(std::move(errors)), rank_(rank) {}

  void visit(std::span<const Index> counts, const Wants&, const Visitor& visitor) const override {
    Prediction said;
    for (Index position = 0; position < std::ssize(counts); ++position) {
      said.components = std::min(counts[position], rank_);
      if (said.components >= errors_.cols()) {
        said.status = Status::hidden_window;
      } else {
        said.status = rank_ > 0 ? Status::ok : Status::no_components;
        said.values = errors_.col(said.components);
      }
      visitor(position, said);
    }
  }

  Vector training_mean() const override { return {}; }

 private:
  Matrix errors_;
  Index rank_;
};

class HeldOutRegression final : public HeldOut {
 public:
  HeldOutRegression(const Design& design, const Dataset& data, const Fold& fold, Path path)
      : classes_(data.has_classes()),
        fixed_(design.fixed),
        path_(std::move(path)),
        columns_(design.columns.block(fold.n_train, 0, fold.n_test, design.rank)),
        y_(fold.n_test) {
    for (Index i = 0; i < y_.size(); ++i) {
      const Code row = fold.y_scored()[i];
      y_[i] = classes_ ? data.labels[row] : data.y[row];
    }
  }

  void visit(std::span<const Index> counts, const Wants& wants,
             const Visitor& visitor) const override {
    Prediction said;
    Vector linear;
    // Two classes are two indicator columns, with the same errors.
    const double copies = classes_ ? 2 : 1;
    if (wants.errors) said.squared_total = copies * (y_.array() - path_.mean).square().sum();
    for (Index position = 0; position < std::ssize(counts); ++position) {
      const Index count = counts[position], size = fixed_ + count;
      said.status = path_.statuses[count];
      said.components = said.status == Status::ok ? count : 0;
      said.r2y = path_.r2y[count];
      if (!has_failed(said.status)) {
        linear.noalias() = columns_.leftCols(size) * path_.coefficients.col(count).head(size);
        predict_from(linear, classes_, wants, said);
        if (wants.errors && classes_) linear = probabilities(linear);
        if (wants.errors) said.squared_error = copies * (y_ - linear).squaredNorm();
      }
      visitor(position, said);
    }
  }

  Vector training_mean() const override {
    Vector means = Vector::Constant(classes_ ? 2 : 1, path_.mean);
    if (classes_) means[0] = 1 - path_.mean;
    return means;
  }

 private:
  bool classes_;
  Index fixed_;
  Path path_;
  Matrix columns_;
  Vector y_;
};

}  // namespace

std::shared_ptr<const HeldOut> held_out_curves(Matrix errors, Index rank) {
  return std::make_shared<HeldOutCurves>(std::move(errors), rank);
}

std::shared_ptr<const HeldOut> held_out_regression(const Design& design, const Dataset& data,
                                                   const Fold& fold, const Model& model,
                                                   bool scores_training, Team& team) {
  return std::make_shared<HeldOutRegression>(
      design, data, fold, fit_path(design, data, fold.y_train(), model, scores_training, team));
}

}  // namespace latentcv::fpca
