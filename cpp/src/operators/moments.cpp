#include <map>

#include "device/device.hpp"
#include "operators/moment_sums.hpp"
#include "operators/scaling.hpp"
#include "support/buckets.hpp"

namespace latentcv {
namespace {

// The sample vector Z r is stored as Z'Z r followed by r, so that Z' times it is a copy.
class MomentLane final : public Lane {
 public:
  MomentLane(const View& view, Fold given, const MomentLayout& layout, const double* sums)
      : Lane(view, std::move(given)), layout_(layout), sums_(sums) {
    const Index p = layout.cols, width = view.steering.width;
    variables = {p, p};
    samples = {2 * p, p, p};
    scored = p;
    Vector squares(p);
    totals_.resize(p);
    cross_.resize(p, width);
    for (Index j = 0; j < p; ++j) {
      squares[j] = sums[layout.start(j)];
      totals_[j] = sums[layout.at(p, j)];
      cross_.row(j) = ConstVectorMap(sums + layout.at(p + 1, j), width);
    }
    const Shifted x{view.source.x.table, view.source.x.shift(view.centred()).data()};
    Scaled scaled = scale_columns(view, fold, x, totals_, squares);
    columns = std::move(scaled.columns);
    energy = scaled.energy;
    sizes_ = squares.cwiseProduct(columns.factor.cwiseAbs2());

    const double uncentred = sums[layout.size() - 1];
    const ConstVectorMap response_totals(sums + layout.at(p + 1, p), width);
    summary.mean = response_totals / fold.total;
    summary.variation = uncentred - summary.mean.dot(response_totals);
    summary.squares = view.steering.centred ? summary.variation : uncentred;
    // A plain fit has not scanned X, and leaves that to the raw operator.
    doubted = summary.variation < 1e-4 * uncentred || scaled.shifted_energy > 1e4 * energy ||
              !(squares.sum() < 1e190 && squares.sum() > 1e-190);
    if (view.steering.centred || view.centred())
      cross_.noalias() -= totals_ * summary.mean.transpose();
    cross_.array().colwise() *= columns.factor.array();
  }

  void correlate(const double* score, double* out) const override {
    const ConstVectorMap rotation(score + layout_.cols, layout_.cols);
    for (Index k = 0; k < cross_.cols(); ++k) out[k] = cross_.col(k).dot(rotation);
    out[cross_.cols()] = view.centred() ? 0 : totals_.cwiseProduct(columns.factor).dot(rotation);
  }

  // Each moment is good to rounding beside its own two columns, whatever the units of the others.
  bool resolves(const double* weight, double squared_norm) override {
    doubted |= !(squared_norm >
                 kResolution * ConstVectorMap(weight, layout_.cols).cwiseAbs2().dot(sizes_));
    return !doubted && Lane::resolves(weight, squared_norm);
  }

  /// Turns rotations into weights on the shifted X, and returns what to subtract from the products.
  Eigen::RowVectorXd unscale(Eigen::Ref<Matrix> rotations) const {
    rotations.array().colwise() *= columns.factor.array();
    return (view.centred() ? 1 / fold.total : 0) * totals_.transpose() * rotations;
  }

 private:
  bool serve() override {
    const Index p = layout_.cols;
    if (request.product == Product::cross) std::copy_n(cross_.data(), cross_.size(), request.out);
    for (Index k = 0; request.product == Product::adjoint && k < request.count; ++k) {
      std::copy_n(request.in + 2 * k * p, p, request.out + k * p);
    }
    for (Index k = 0; request.product == Product::forward && k < request.count; ++k) {
      const ConstVectorMap in(request.in + k * p, p);
      VectorMap out(request.out + 2 * k * p, p), rotation(out.data() + p, p);
      rotation = in.cwiseProduct(columns.factor);
      layout_.multiply(sums_, rotation.data(), out.data());
      if (view.centred()) out -= totals_ * (totals_.dot(rotation) / fold.total);
      out.array() *= columns.factor.array();
      rotation = in;
    }
    return true;
  }

  const MomentLayout& layout_;
  const double* sums_;
  Vector totals_, sizes_;
  Matrix cross_;
};

// The jobs of one draw that share their cells.
class Round {
 public:
  Round(const View& view, std::span<const Job> jobs, Index first_job, const Work& work, Team& team,
        LaneCost cost)
      : view_(view),
        layout_(view),
        jobs_(jobs),
        first_job_(first_job),
        work_(work),
        team_(team),
        cost_(cost) {
    Index outputs = 0;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      if (job == 0 || jobs[job].split->partition != jobs[job - 1].split->partition) {
        const Index folds = count_codes(jobs[job].labels());
        families_.push_back(
            {jobs[job].labels(), folds, std::max<Index>(1, ceil_div(folds, kMostBins)), outputs});
        outputs = families_.back().output(kOuterTest) + 1;
      }
      family_of_.push_back(static_cast<Code>(families_.size() - 1));
      output_of_.push_back(static_cast<Code>(families_.back().output(jobs[job].split->fold)));
    }
    moments_.emplace(view, layout_, *jobs[0].draw, families_, class_factors(outputs), team);
  }

  void run() {
    // Lanes that test the same inner fold share nearly all their test rows, and score them
    // together.
    std::map<std::pair<Code, Code>, Codes> together;
    Codes binned(jobs_.size(), -1);
    for (Code job = 0; job < std::ssize(jobs_); ++job) {
      const Code fold = jobs_[job].split->fold;
      if (fold >= 0 && families_[family_of_[job]].span > 1) {
        binned[job] = output_of_[job];
      } else {
        together[{fold, fold < 0 || jobs_[job].scores_training ? job : -1}].push_back(job);
      }
    }
    std::vector<Codes> blocks;
    for (auto& [key, jobs] : together) blocks.push_back(std::move(jobs));
    std::ranges::stable_sort(blocks, std::greater(), &Codes::size);
    const double lanes = static_cast<double>(blocks.empty() ? 0 : blocks[0].size());
    team_.for_each_task(
        std::ssize(blocks), [&](Index i) { run_block(blocks[i], nullptr); },
        (cost_.own_seconds + cost_.product_seconds) * lanes, cost_.bytes * lanes);
    const Buckets bins(binned);
    std::vector<Buckets> members;
    for (Index f = 0; bins.size() > 0 && f < std::ssize(families_); ++f)
      members.emplace_back(families_[f].labels);
    team_.for_each_fit(bins.size(), [&](Index output) {
      if (bins[output].empty()) return;
      const Index f = family_of_[bins[output][0]], span = families_[f].span;
      const Index first = (output - families_[f].first_output) * span;
      halve(bins[output], members[f], first, std::min(first + span, families_[f].folds),
            ConstVectorMap((*moments_)[output], layout_.size()));
    });
  }

 private:
  Matrix class_factors(Index outputs) const {
    const Model& model = view_.model;
    if (!model.balance_classes && model.class_weights.empty()) return {};
    Matrix factors = Matrix::Zero(outputs, view_.source.data.classes);
    if (!model.balance_classes)
      return factors.rowwise() =
                 ConstVectorMap(model.class_weights.data(), factors.cols()).transpose();
    Model unbalanced;
    team_.parallel_for(
        std::ssize(jobs_),
        [&](Index job) {
          const Fold fold = view_.source.fold(unbalanced, jobs_[job]);
          std::ranges::copy(balancing_factors(fold), factors.row(output_of_[job]).begin());
        },
        2e-9 * view_.source.data.rows * std::ssize(jobs_));
    return factors;
  }

  // `sums` lacks the folds first..last-1. Each half gets the other added, down to single folds.
  void halve(Rows jobs, const Buckets& members, Index first, Index last, const Vector& sums) {
    if (jobs.empty()) return;
    team_.checkpoint();
    if (last - first == 1) return run_block(jobs, sums.data());
    const Index middle = (first + last) / 2;
    const Index cut =
        std::ranges::count_if(jobs, [&](Code job) { return jobs_[job].split->fold < middle; });
    Vector more = sums;
    layout_.add_rows(*jobs_[0].draw, members.range(middle, last), more.data(), Write::add);
    halve(jobs.first(cut), members, first, middle, more);
    more = sums;
    layout_.add_rows(*jobs_[0].draw, members.range(first, middle), more.data(), Write::add);
    halve(jobs.subspan(cut), members, middle, last, more);
  }

  void run_block(Rows jobs, const double* sums) {
    Block<MomentLane> block(std::ssize(jobs), team_, cost_.own_seconds, [&](Index i) {
      return std::make_unique<MomentLane>(view_, view_.source.fold(view_.model, jobs_[jobs[i]]),
                                          layout_, sums ? sums : (*moments_)[output_of_[jobs[i]]]);
    });
    block.advance(work_, [](auto) {});
    if (!view_.keeps) score(block);
    block.finish(work_, [&](Index i) { return first_job_ + jobs[i]; });
  }

  void score(Block<MomentLane>& block) const {
    const Predictors& x = view_.source.x;
    struct Part {
      const MomentLane* lane;
      Matrix* values;
      Index first;
      Eigen::RowVectorXd offsets;
    };
    std::vector<Part> parts;
    Index width = 0;
    for (std::size_t i = 0; i < block.lanes.size(); ++i) {
      if (block.lanes[i]->doubted) continue;
      for (Matrix* values : block.findings[i]->passengers) {
        parts.push_back({block.lanes[i].get(), values, width, block.lanes[i]->unscale(*values)});
        width += values->cols();
      }
    }
    if (parts.empty()) return;
    Matrix weights(x.table.cols, width);
    for (const Part& part : parts)
      weights.middleCols(part.first, part.values->cols()) = *part.values;
    const bool alone = block.lanes.size() == 1;
    Codes rows, place_of(alone ? 0 : x.table.rows, -1);
    for (const auto& lane : block.lanes) {
      for (Code row : lane->fold.x_scored()) {
        if (alone || place_of[row] < 0) rows.push_back(row);
        if (!alone && place_of[row] < 0) place_of[row] = static_cast<Code>(rows.size() - 1);
      }
    }
    const Matrix scores = view_.model.device ? device::project_rows(view_, rows, weights)
                                             : project({x.table, x.shift(view_.centred()).data()},
                                                       rows, weights, team_);
    team_.parallel_for(
        std::ssize(parts),
        [&](Index i) {
          const Part& part = parts[i];
          const Rows own = part.lane->fold.x_scored();
          Codes places = first_codes(std::ssize(own));
          for (std::size_t k = 0; !alone && k < own.size(); ++k) places[k] = place_of[own[k]];
          part.values->resize(std::ssize(own), part.offsets.size());
          for (Index k = 0; k < part.offsets.size(); ++k) {
            part.values->col(k) = scores.col(part.first + k)(places).array() - part.offsets[k];
          }
        },
        1e-9 * scores.size());
  }

  const View& view_;
  MomentLayout layout_;
  std::span<const Job> jobs_;
  Index first_job_;
  const Work& work_;
  Team& team_;
  LaneCost cost_;
  std::vector<LaneMoments::Family> families_;
  Codes family_of_, output_of_;
  std::optional<LaneMoments> moments_;
};

class MomentsOperator final : public Operator {
 public:
  MomentsOperator(const View& view, bool crossed, LaneCost cost)
      : view_(view), crossed_(crossed), cost_(cost) {}

  void run(std::span<const Job> jobs, const Work& work, Team& team) override {
    std::vector<Index> starts;
    for (Index i = 0; i < std::ssize(jobs); ++i) {
      const bool joins = i > 0 && jobs[i].draw == jobs[i - 1].draw &&
                         (crossed_ && jobs[i].draw->plan->crossed
                              ? jobs[i].split->repeat == jobs[i - 1].split->repeat
                              : jobs[i].split->partition == jobs[i - 1].split->partition);
      if (!joins) starts.push_back(i);
    }
    const Index rounds = std::ssize(starts);
    starts.push_back(std::ssize(jobs));
    const double lanes = static_cast<double>(jobs.size()) / rounds;
    team.for_each_task(
        rounds,
        [&](Index i) {
          Round(view_, jobs.subspan(starts[i], starts[i + 1] - starts[i]), starts[i], work, team,
                cost_)
              .run();
        },
        (cost_.own_seconds + cost_.product_seconds) * lanes,
        (8.0 * MomentLayout(view_).size() + cost_.bytes / 8) * lanes);
  }

 private:
  const View& view_;
  bool crossed_;
  LaneCost cost_;
};

}  // namespace

std::unique_ptr<Operator> moments_operator(const View& view, bool crossed, LaneCost cost) {
  return std::make_unique<MomentsOperator>(view, crossed, cost);
}

}  // namespace latentcv
