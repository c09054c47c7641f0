#include "fpca/held_out.hpp"

#include "fpca/regression.hpp"

namespace latentcv::fpca {
namespace {

class HeldOutCurves final : public HeldOut {
 public:
  HeldOutCurves(Matrix errors, Index rank) : errors_(std::move(errors)), rank_(rank) {}

  void visit(TestRange tested, std::span<const Index> counts, const RequiredOutputs&,
             const Visitor& visitor) const override {
    Prediction prediction;
    for (Index position = 0; position < std::ssize(counts); ++position) {
      prediction.components = std::min(counts[position], rank_);
      if (prediction.components >= errors_.cols()) {
        prediction.status = Status::hidden_window;
      } else {
        prediction.status = rank_ > 0 ? Status::ok : Status::no_components;
        prediction.values = errors_.col(prediction.components).segment(tested.first, tested.count);
      }
      visitor(position, prediction);
    }
  }

  Vector training_mean() const override { return {}; }

 private:
  Matrix errors_;
  Index rank_;
};

class HeldOutRegression final : public HeldOut {
 public:
  HeldOutRegression(std::shared_ptr<const Matrix> columns, const Dataset& data, const Fold& fold,
                    Path path)
      : classes_(data.has_classes()),
        fixed_(1 + data.n_covariates),
        path_(std::move(path)),
        columns_(std::move(columns)),
        y_(fold.n_test) {
    for (Index i = 0; i < y_.size(); ++i) {
      const Code row = fold.y_scored()[i];
      y_[i] = classes_ ? data.labels[row] : data.y[row];
    }
  }

  void visit(TestRange tested, std::span<const Index> counts, const RequiredOutputs& required,
             const Visitor& visitor) const override {
    const Vector y = y_.segment(tested.first, tested.count);
    const auto columns = columns_->middleRows(tested.first, tested.count);
    Prediction prediction;
    Vector linear;
    Index done = 0;
    // Two classes are two indicator columns, with the same errors.
    const double copies = classes_ ? 2 : 1;
    if (required.scores) prediction.score_offsets = training_mean();
    if (required.errors)
      prediction.squared_total = copies * (y.array() - path_.mean).square().sum();
    for (Index position = 0; position < std::ssize(counts); ++position) {
      const Index count = counts[position], size = fixed_ + count;
      prediction.status = path_.statuses[count];
      prediction.components = prediction.status == Status::ok ? count : 0;
      prediction.r2y = path_.r2y[count];
      if (!has_failed(prediction.status)) {
        // Least squares leaves the earlier coefficients as they were.
        if (classes_ || done == 0) linear.setZero(y.size()), done = 0;
        for (; done < size; ++done) linear += path_.coefficients(done, count) * columns.col(done);
        predict_from(linear, classes_, required, prediction);
        if (required.errors && classes_) linear = probabilities(linear);
        if (required.errors) prediction.squared_error = copies * (y - linear).squaredNorm();
      }
      visitor(position, prediction);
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
  std::shared_ptr<const Matrix> columns_;
  Vector y_;
};

class HeldOutOnDemand final : public HeldOut {
 public:
  explicit HeldOutOnDemand(FitCounts fit) : fit_(std::move(fit)) {}

  void visit(TestRange tested, std::span<const Index> counts, const RequiredOutputs& required,
             const Visitor& visitor) const override {
    fit_(counts)->visit(tested, counts, required, visitor);
  }

  Vector training_mean() const override {
    const Index none = 0;
    return fit_({&none, 1})->training_mean();
  }

 private:
  FitCounts fit_;
};

}  // namespace

std::shared_ptr<const HeldOut> held_out_on_demand(FitCounts fit) {
  return std::make_shared<HeldOutOnDemand>(std::move(fit));
}

std::shared_ptr<const HeldOut> held_out_curves(Matrix errors, Index rank) {
  return std::make_shared<HeldOutCurves>(std::move(errors), rank);
}

std::shared_ptr<const HeldOut> held_out_regression(std::shared_ptr<const Matrix> columns,
                                                   const Dataset& data, const Fold& fold,
                                                   Path path) {
  return std::make_shared<HeldOutRegression>(std::move(columns), data, fold, std::move(path));
}

}  // namespace latentcv::fpca
