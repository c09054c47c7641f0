#include "device/device.hpp"
#include "device/runner.hpp"

namespace latentcv::device {
namespace {

struct Form {
  const char* name;
  void (*run)(const Run&);
  Sharing sharing;
};

// Only X stays on the device between runs. The rest takes a moment to make again, and its memory
// serves the other models of a grid meanwhile.
class DeviceOperator final : public Operator {
 public:
  DeviceOperator(const LaneConfig& config, Form form, bool last)
      : config_(config), form_(form), last_(last) {}

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    const Session session(*config_.model.device, team);
    form_.run({config_, session, jobs, callbacks, form_.sharing, last_});
  }

 private:
  const LaneConfig& config_;
  Form form_;
  bool last_;
};

// The CPU's operator, whose products with X go to the device.
class DeviceMoments final : public Operator {
 public:
  DeviceMoments(const LaneConfig& config, std::unique_ptr<Operator> moments)
      : config_(config), moments_(std::move(moments)) {}

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    // Here all the threads can help to send X.
    Session(*config_.model.device, team).resident(config_.source.x, config_.scaled());
    moments_->run(jobs, callbacks, team);
  }

 private:
  const LaneConfig& config_;
  std::unique_ptr<Operator> moments_;
};

// The squared forms that can serve the view, the best first.
std::vector<Form> squared_forms(const LaneConfig& config, const ProductCounts& counts,
                                const Workload& workload) {
  const bool draws_share = !config.source.only_fold && workload.draws > 1 && workload.folds_stay &&
                           !is_weighted(config.source.data, config.model);
  const Form fold{"fold", run_square, draws_share ? Sharing::fold : Sharing::none};
  if (config.for_final_model) return config.has_kernel() ? std::vector{fold} : std::vector<Form>();
  if (counts.needs_columns || counts.needs_rows) return {};
  // Each fold has its own default gamma.
  if (config.has_kernel() && config.model.gamma == 0) return {fold};
  if (config.model.kernel == Kernel::poly && config.centred()) return {fold};
  if (!config.scaled()) return {{"gram", run_square, Sharing::all}, fold};
  if (config.has_kernel()) return {fold};
  // A fold's matrix costs as much as n / 2 vectors through X and back.
  const Form panel{"panel", run_panel, Sharing::all};
  const bool pays =
      draws_share && 2 * counts.adjoints * workload.draws_per_batch > config.source.x.table.rows;
  return pays ? std::vector{fold, panel} : std::vector{panel, fold};
}

}  // namespace

void check_support(const Model& model) {
  // The version comes first in every layout. Nothing after it can be read if it differs.
  if (model.device->version != Device::kVersion) {
    throw BackendError("The GPU module has version " + std::to_string(model.device->version) +
                       " of the device interface, and the core " +
                       std::to_string(Device::kVersion) +
                       ". Reinstall latentcv so that both come from one build.");
  }
  if (model.method == Method::fpca)
    refuse(*model.device,
           "FPCA has its own eigensolvers, which run only on the CPU. Use backend='cpu'.");
}

std::vector<Choice> choose(const LaneConfig& config, const ProductCounts& counts,
                           const Workload& workload) {
  const Table& table = config.source.x.table;
  check_precision(*config.model.device, table);
  if (config.model.device->single_precision && config.model.method == Method::ncpls &&
      (counts.needs_columns || config.y_basis.width + config.extras > 1)) {
    refuse(*config.model.device,
           "Single precision cannot carry N-CPLS, which magnifies rounding at every component, "
           "unless it has multilinear=False and one response or two classes. Use backend='cpu'.");
  }
  const std::vector<Form> squared = squared_forms(config, counts, workload);
  const auto forced = std::ranges::find(squared, workload.forced_operator, &Form::name);
  // A tall X has variable vectors shorter than n, so squaring it would only cost digits.
  const bool wide = table.cols > table.rows && workload.forced_operator != "raw";
  std::vector<Form> forms;
  if (forced != squared.end()) {
    forms.push_back(*forced);
  } else if (!squared.empty() && (wide || config.has_kernel())) {
    forms.push_back(squared.front());
  }
  if (!config.has_kernel()) {
    if (!config.for_final_model) forms.push_back({"raw", run_raw, Sharing::all});
    forms.push_back({"raw", run_raw, Sharing::none});
  } else if (forms[0].sharing == Sharing::all) {
    forms.push_back(squared.back());
  }
  std::vector<Choice> chain;
  // Moments spare the host its steps on long vectors, which the CPU's estimate weighs. Floats
  // cannot afford to square X.
  if (!config.model.device->single_precision && !config.for_final_model && !config.has_kernel() &&
      (!wide || workload.forced_operator == "moments") && forced == squared.end()) {
    Choice best = std::move(choose_operators(config, counts, workload).front());
    if (best.name == "moments") {
      chain.push_back({best.name, std::make_unique<DeviceMoments>(config, std::move(best.op))});
      std::erase_if(forms, [](const Form& form) { return form.run != run_raw; });
    }
  }
  for (const Form& form : forms)
    chain.push_back(
        {form.name, std::make_unique<DeviceOperator>(config, form, &form == &forms.back())});
  return chain;
}

}  // namespace latentcv::device
