#include "pls/held_out.hpp"

#include "scoring/metrics.hpp"

namespace latentcv {
namespace {

Status status_of(const Components& found) {
  const Vector& totals = found.lane.fold.class_totals;
  const Index present = (totals.array() > 0).count();
  if (present == 1) return Status::one_class;
  if (found.count == found.orthogonal) return Status::no_components;
  if (present < totals.size()) return Status::missing_class;
  const auto& converged = found.modes.converged;
  return std::ranges::find(converged, 0) == converged.end() ? Status::ok : Status::not_converged;
}

// Squared errors in the steering's columns, which spares expanding thousands of responses.
class Residuals {
 public:
  /// Of `count` scored rows from `first`.
  Residuals(const LaneFit& fit, Index first, Index count)
      : fit_(fit),
        scores_(fit.scores.values().middleRows(first, count)),
        values_(large_matrix(count, fit.steering.width)) {
    fit.steering.gather(Rows(fit.y_rows).subspan(first, count), fit.steering.origin.data(),
                        values_);
    const auto mean = fit.summary.mean.transpose();
    about_training_mean = (values_.rowwise() - mean).squaredNorm();
    if (fit.steering.centred || fit.status == Status::one_class) values_.rowwise() -= mean;
  }

  double about_training_mean;

  double about_own_mean() const {
    return (values_.rowwise() - values_.colwise().mean().eval()).squaredNorm();
  }

  /// Counts must ascend.
  double squares_after(Index count) {
    for (; done_ < count; ++done_) {
      for (Index k = 0; k < values_.cols(); ++k)
        values_.col(k) -= fit_.loadings(k, done_) * scores_.col(done_);
    }
    return values_.squaredNorm();
  }

 private:
  const LaneFit& fit_;
  Eigen::Ref<const Matrix> scores_;
  Matrix values_;
  Index done_ = 0;
};

class PlsHeldOut final : public HeldOut {
 public:
  PlsHeldOut(std::shared_ptr<const LaneFit> fit, const Model& model)
      : fit_(std::move(fit)), model_(model) {}

  void visit(std::span<const Index> counts, const Wants& wants,
             const Visitor& visitor) const override {
    const LaneFit& fit = *fit_;
    std::optional<Residuals> residuals;
    if (wants.errors) residuals.emplace(fit, 0, fit.n_test);
    Head head;
    std::optional<Predictor> predictor;
    if (wants.values || wants.scores || wants.labels) {
      head = fit.head();
      predictor.emplace(head, model_, fit.scores.values(), wants);
    }
    Prediction said;
    said.status = fit.status;
    for (Index position = 0; position < std::ssize(counts); ++position) {
      const Index count = said.components = std::min(counts[position], fit.loadings.cols());
      if (fit.training_r2y.size()) {
        said.r2y = fit.training_r2y[count];
      } else if (wants.training) {
        const double explained =
            fit.loadings.topLeftCorner(fit.steering.width, count).squaredNorm();
        said.r2y = 1 - ratio(std::max(0.0, fit.summary.squares - explained), fit.summary.variation);
      }
      if (residuals) {
        said.squared_error = residuals->squares_after(count);
        said.squared_total = residuals->about_training_mean;
      }
      if (predictor) predictor->predict(count, said);
      visitor(position, said);
    }
  }

  Vector training_mean() const override { return fit_->training_mean(); }

 private:
  std::shared_ptr<const LaneFit> fit_;
  const Model& model_;
};

}  // namespace

LaneFit::LaneFit(const Components& found, const Model& model)
    : steering(found.lane.view.steering),
      summary(found.lane.summary),
      class_totals(found.lane.fold.class_totals),
      y_rows(found.lane.fold.y_scored().begin(), found.lane.fold.y_scored().end()),
      n_test(found.lane.fold.n_test),
      status(status_of(found)) {
  const Index first = found.orthogonal, count = found.count - first;
  scores = Matrix(found.scores.block(found.lane.samples.span, first, found.lane.scored, count));
  loadings = found.loadings.middleCols(first, count);
  if (model.method == Method::svd) mixing = found.mixing.topLeftCorner(count, count);
}

void LaneFit::settle() {
  if (std::ssize(y_rows) == n_test) return;
  Residuals training(*this, n_test, std::ssize(y_rows) - n_test);
  const double total = summary.variation > 0 ? training.about_own_mean() : 0;
  training_r2y.resize(loadings.cols() + 1);
  for (Index count = 0; count < training_r2y.size(); ++count)
    training_r2y[count] = 1 - ratio(training.squares_after(count), total);
  scores = Matrix(scores.values().topRows(n_test));
  y_rows = Codes(y_rows.begin(), y_rows.begin() + n_test);
}

Vector LaneFit::training_mean() const {
  if (class_totals.size()) return class_totals / class_totals.sum();
  return steering.offset + steering.expand(summary.mean.transpose()).transpose();
}

Head LaneFit::head() const {
  Head head{steering.expand(loadings.topRows(steering.width).transpose()), training_mean(),
            loadings.row(steering.width).transpose(), class_totals, mixing};
  if (!steering.centred && status != Status::one_class) head.intercepts.setZero();
  for (Index g = 0; g < class_totals.size(); ++g) {
    if (class_totals[g] == 0) head.loadings.col(g).setZero();
  }
  return head;
}

std::shared_ptr<const HeldOut> held_out(std::shared_ptr<const LaneFit> fit, const Model& model) {
  return std::make_shared<PlsHeldOut>(std::move(fit), model);
}

}  // namespace latentcv
