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

Demand demand_of(const View& view, std::span<const Recipe> recipes) {
  Demand demand;
  const auto width = static_cast<double>(view.steering.width + view.extras);
  for (const Recipe& recipe : recipes) {
    const Model& model = *recipe.model;
    const auto filters = static_cast<double>(recipe.filters.back()),
               variants = static_cast<double>(recipe.filters.size());
    const auto count = model.method == Method::svd ? std::min<double>(recipe.components, width)
                                                   : recipe.components;
    const bool canonical = is_ncpls(model) && width > 1;
    demand.adjoints += width + filters + (model.method == Method::svd ? 0 : variants * (count - 1));
    demand.forwards += 1 + filters + variants * (count * (canonical ? 1 + width : 1) - 1);
    if (model.method == Method::svd) demand.batched += count;
    if (is_ncpls(model) && !canonical && view.keeps)
      demand.forwards += count, demand.batched += count;
    demand.directions += variants * count;
    demand.needs_rows |= canonical;
    demand.needs_columns |= shapes_weights(model, view.source.x.shape);
  }
  return demand;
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

struct Fits : Findings {
  std::vector<std::shared_ptr<LaneFit>> fits;  // By recipe, then filter.
};

class PlsLearner final : public Learner {
 public:
  PlsLearner(const Source& source, std::span<const Model> models, std::span<const Index> members,
             const Workload& workload)
      : models_(models), lanes_(source, models, members, workload, false), firsts_(1) {
    for (const Recipe& recipe : lanes_.recipes)
      firsts_.push_back(firsts_.back() + std::ssize(recipe.filters));
  }

  void run(std::span<const Job> jobs, const Sink& sink, Team& team) override {
    const auto finish = [&](Index job, Lane& lane, Findings* findings) {
      const auto& fits = static_cast<Fits&>(*findings).fits;
      for (const auto& fit : fits) fit->settle(team);
      for (const auto& [model, recipe, filter] : lanes_.members) {
        sink(job, model, lane.fold, held_out(fits[firsts_[recipe] + filter], models_[model]));
      }
    };
    lanes_.run(jobs, {[this](Lane& lane, auto& findings) { return fit(lane, findings); }, finish},
               team, operators);
  }

 private:
  Task fit(Lane& lane, std::unique_ptr<Findings>& findings) const {
    findings = std::make_unique<Fits>();
    Fits& all = static_cast<Fits&>(*findings);
    for (const Recipe& recipe : lanes_.recipes) {
      Components found(lane, recipe.filters.back() + recipe.components);
      const auto keep = [&](Index) {
        all.passengers.push_back(
            &all.fits.emplace_back(std::make_shared<LaneFit>(found, *recipe.model))->scores);
      };
      const std::function<void(Index)> done = std::cref(keep);
      co_await find_components(recipe, found, done);
      if (lane.doubted) break;
    }
  }

  std::span<const Model> models_;
  Lanes lanes_;
  std::vector<Index> firsts_;
};

}  // namespace

Lanes::Lanes(const Source& source, std::span<const Model> models, std::span<const Index> indices,
             const Workload& workload, bool keeps)
    : steering(source.data.steering(centres_y(models[indices[0]]),
                                    reduction_pays(source, models[indices[0]], workload),
                                    workload.team)),
      view{source,
           models[indices[0]],
           steering,
           workload.team,
           is_ncpls(models[indices[0]]) ? source.data.extras : 0,
           1,
           keeps} {
  require(view.model.scaling != Scaling::dimension_sd, "scaling='dimension_sd' is for FPCA.");
  view.multilinear = is_multilinear(view.model) && source.x.shape.size() > 1;
  if (!source.only_fold) {
    for (const Split& split : workload.plan.splits)
      view.most_folds = std::max<Index>(view.most_folds, split.fold + 1);
  }
  for (Index index : indices) {
    const Model& model = models[index];
    view.needs_weak_directions |= model.method == Method::svd || model.method == Method::opls;
    auto recipe = std::ranges::find_if(recipes, [&](const Recipe& known) {
      return share_recipe(*known.model, model, steering.width);
    });
    if (recipe == recipes.end()) recipe = recipes.insert(recipe, {&model, 0, {}});
    recipe->components = std::max(recipe->components, model.counts.back());
    const auto place = std::ranges::lower_bound(recipe->filters, filter_of(model));
    if (place == recipe->filters.end() || *place != filter_of(model))
      recipe->filters.insert(place, filter_of(model));
    view.components = std::max(view.components, recipe->filters.back() + recipe->components);
    members.push_back({index, recipe - recipes.begin(), 0});
  }
  for (Member& member : members) {
    const auto& filters = recipes[member.recipe].filters;
    member.filter = std::ranges::find(filters, filter_of(models[member.model])) - filters.begin();
  }
  chain_ = (view.model.device ? device::choose : choose_operators)(view, demand_of(view, recipes),
                                                                   workload);
}

void Lanes::run(std::span<const Job> jobs, const Work& work, Team& team,
                std::set<std::string>& names) {
  std::vector<Job> redone;
  std::vector<Index> origins;
  for (Choice& choice : chain_) {
    std::vector<char> doubted(jobs.size());
    const auto origin = [&](Index job) { return origins.empty() ? job : origins[job]; };
    const auto finish = [&](Index job, Lane& lane, Findings* findings) {
      if (!(doubted[job] = lane.doubted)) work.finish(origin(job), lane, findings);
    };
    choice.op->run(jobs, {work.start, finish}, team);
    names.insert(choice.name);
    std::vector<Job> next;
    std::vector<Index> next_origins;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      if (!doubted[job]) continue;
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
