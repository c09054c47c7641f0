#include "pls/learner.hpp"

#include "device/device.hpp"
#include "pls/held_out.hpp"

namespace latentcv {
namespace {

bool is_ncpls(const Model& model) { return model.method == Method::ncpls; }
bool is_multilinear(const Model& model) { return is_ncpls(model) && model.multilinear; }
bool centres_y(const Model& model) { return !is_ncpls(model) || model.center_y; }
Index filter_of(const Model& model) {
  return model.method == Method::opls ? model.n_orthogonal : 0;
}

bool share_lanes(const Model& a, const Model& b) {
  const bool same_kernel =
      a.kernel == b.kernel &&
      (a.kernel == Kernel::linear ||
       (a.method == b.method && a.gamma == b.gamma &&
        (a.kernel == Kernel::rbf || (a.degree == b.degree && a.coef0 == b.coef0))));
  // What a device's precision can carry depends on the method.
  const bool same_device = a.device == b.device && (!a.device || a.method == b.method);
  return same_kernel && same_device && a.scaling == b.scaling && a.scale_y == b.scale_y &&
         is_ncpls(a) == is_ncpls(b) && is_multilinear(a) == is_multilinear(b) &&
         centres_y(a) == centres_y(b);
}

bool share_recipe(const Model& a, const Model& b, Index responses) {
  const auto is_pls = [](const Model& model) {
    return model.method == Method::simpls || model.method == Method::nipals;
  };
  if (a.method != b.method) return responses == 1 && is_pls(a) && is_pls(b);
  return !is_ncpls(a) ||
         (a.multilinear == b.multilinear && a.orthogonalize_modes == b.orthogonalize_modes &&
          a.max_iter == b.max_iter && a.tol == b.tol);
}

ProductCounts count_products(const LaneConfig& config, std::span<const SharedRun> shared_runs) {
  ProductCounts counts;
  const auto width = static_cast<double>(config.y_basis.width + config.extras);
  for (const SharedRun& shared_run : shared_runs) {
    const Model& model = *shared_run.model;
    const auto orthogonal_counts = static_cast<double>(shared_run.orthogonal_counts.back()),
               variants = static_cast<double>(shared_run.orthogonal_counts.size());
    const auto count = model.method == Method::svd ? std::min<double>(shared_run.components, width)
                                                   : shared_run.components;
    const bool canonical = is_ncpls(model) && width > 1;
    counts.adjoints +=
        width + orthogonal_counts + (model.method == Method::svd ? 0 : variants * (count - 1));
    counts.forwards += 1 + orthogonal_counts + variants * (count * (canonical ? 1 + width : 1) - 1);
    if (model.method == Method::svd) counts.batched += count;
    if (is_ncpls(model) && !canonical && config.for_final_model)
      counts.forwards += count, counts.batched += count;
    counts.directions += variants * count;
    counts.needs_rows |= canonical;
    counts.needs_columns |= shapes_weights(model, config.source.x.shape);
  }
  return counts;
}

// Reducing the responses takes about 3 n n steps for each. A fit multiplies each by X, and again to
// square those products. N-CPLS and kernels would otherwise have to square all the responses.
bool reduction_pays(const Source& source, const Model& model, const Workload& workload) {
  // A response must keep its own column to be scaled.
  if (model.scale_y || workload.scales_errors) return false;
  const double fits = 1.0 * workload.draws * std::ssize(workload.plan.splits);
  const Index n = source.data.rows, p = source.x.table.cols;
  return is_ncpls(model) || model.kernel != Kernel::linear ||
         fits * p * (n + std::min(p, source.data.responses)) > 3.0 * n * n;
}

struct Fits : LaneResult {
  std::vector<std::shared_ptr<LaneFit>> fits;  // By recipe, then filter.
};

class PlsLearner final : public Learner {
 public:
  PlsLearner(const Source& source, std::span<const Model> models, std::span<const Index> members,
             const Workload& workload)
      : models_(models), lanes_(source, models, members, workload, false), firsts_(1) {
    for (const SharedRun& shared_run : lanes_.shared_runs)
      firsts_.push_back(firsts_.back() + std::ssize(shared_run.orthogonal_counts));
  }

  void run(std::span<const Job> jobs, const Sink& sink, Team& team) override {
    const auto finish = [&](Index job, Lane& lane, LaneResult* results) {
      const auto& fits = static_cast<Fits&>(*results).fits;
      for (const auto& fit : fits) fit->settle(team);
      for (const auto& [model, shared_run, filter] : lanes_.members) {
        sink(job, model, lane.fold, held_out(fits[firsts_[shared_run] + filter], models_[model]));
      }
    };
    lanes_.run(jobs, {[this](Lane& lane, auto& results) { return fit(lane, results); }, finish},
               team, operators);
  }

 private:
  Task fit(Lane& lane, std::unique_ptr<LaneResult>& results) const {
    results = std::make_unique<Fits>();
    Fits& all = static_cast<Fits&>(*results);
    for (const SharedRun& shared_run : lanes_.shared_runs) {
      Components found(lane, shared_run.orthogonal_counts.back() + shared_run.components);
      const auto keep = [&](Index) {
        all.deferred_scores.push_back(
            &all.fits.emplace_back(std::make_shared<LaneFit>(found, *shared_run.model))->scores);
      };
      const std::function<void(Index)> done = std::cref(keep);
      co_await find_components(shared_run, found, done);
      if (lane.lost_precision) break;
    }
  }

  std::span<const Model> models_;
  SharedLanes lanes_;
  std::vector<Index> firsts_;
};

}  // namespace

SharedLanes::SharedLanes(const Source& source, std::span<const Model> models,
                         std::span<const Index> indices, const Workload& workload,
                         bool for_final_model)
    : y_basis(source.data.y_basis(centres_y(models[indices[0]]),
                                  reduction_pays(source, models[indices[0]], workload),
                                  workload.team)),
      config{source,
             models[indices[0]],
             y_basis,
             workload.team,
             is_ncpls(models[indices[0]]) ? source.data.extras : 0,
             1,
             for_final_model} {
  require(config.model.scaling != Scaling::dimension_sd, "scaling='dimension_sd' is for FPCA.");
  config.multilinear = is_multilinear(config.model) && source.x.shape.size() > 1;
  if (!source.only_fold) {
    for (const Split& split : workload.plan.splits)
      config.most_folds = std::max<Index>(config.most_folds, split.fold + 1);
  }
  for (Index index : indices) {
    const Model& model = models[index];
    config.needs_weak_directions |= model.method == Method::svd || model.method == Method::opls;
    auto shared_run = std::ranges::find_if(shared_runs, [&](const SharedRun& known) {
      return share_recipe(*known.model, model, y_basis.width);
    });
    if (shared_run == shared_runs.end())
      shared_run = shared_runs.insert(shared_run, {&model, 0, {}});
    shared_run->components = std::max(shared_run->components, model.counts.back());
    const auto place = std::ranges::lower_bound(shared_run->orthogonal_counts, filter_of(model));
    if (place == shared_run->orthogonal_counts.end() || *place != filter_of(model))
      shared_run->orthogonal_counts.insert(place, filter_of(model));
    config.components =
        std::max(config.components, shared_run->orthogonal_counts.back() + shared_run->components);
    members.push_back({index, shared_run - shared_runs.begin(), 0});
  }
  for (Member& member : members) {
    const auto& orthogonal_counts = shared_runs[member.shared_run].orthogonal_counts;
    member.filter = std::ranges::find(orthogonal_counts, filter_of(models[member.model])) -
                    orthogonal_counts.begin();
  }
  chain_ = (config.model.device ? device::choose : choose_operators)(
      config, count_products(config, shared_runs), workload);
}

void SharedLanes::run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team,
                      std::set<std::string>& names) {
  std::vector<Job> redone;
  std::vector<Index> origins;
  for (Choice& choice : chain_) {
    std::vector<char> lost_precision(jobs.size());
    const auto origin = [&](Index job) { return origins.empty() ? job : origins[job]; };
    const auto finish = [&](Index job, Lane& lane, LaneResult* results) {
      if (!(lost_precision[job] = lane.lost_precision))
        callbacks.finish(origin(job), lane, results);
    };
    choice.op->run(jobs, {callbacks.start, finish}, team);
    names.insert(choice.name);
    std::vector<Job> next;
    std::vector<Index> next_origins;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      if (!lost_precision[job]) continue;
      next.push_back(jobs[job]);
      next_origins.push_back(origin(job));
    }
    if (next.empty()) return;
    jobs = redone = std::move(next);
    origins = std::move(next_origins);
  }
}

std::vector<std::unique_ptr<Learner>> pls_learners(const Source& source,
                                                   std::span<const Model> models,
                                                   std::span<const Index> members,
                                                   const Workload& workload) {
  std::vector<std::vector<Index>> groups;
  for (Index member : members) {
    auto group = std::ranges::find_if(
        groups, [&](const auto& known) { return share_lanes(models[known[0]], models[member]); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(member);
  }
  std::vector<std::unique_ptr<Learner>> learners;
  for (const auto& group : groups)
    learners.push_back(std::make_unique<PlsLearner>(source, models, group, workload));
  return learners;
}

}  // namespace latentcv
