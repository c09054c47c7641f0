// Chooses the operators that run on a device.
#include "device/device.hpp"
#include "device/runner.hpp"

namespace latentcv::device {
namespace {

struct Form {
  OperatorKind kind;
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
    const Session session(*config_.device, team);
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
    Session(*config_.device, team).resident(config_.source.x, config_.scaled());
    moments_->run(jobs, callbacks, team);
  }

 private:
  const LaneConfig& config_;
  std::unique_ptr<Operator> moments_;
};

// The squared forms that can serve these lanes, the best first.
std::vector<Form> squared_forms(const LaneConfig& config, const ProductCounts& counts,
                                const Workload& workload) {
  if (!can_square(config, counts)) return {};
  const bool draws_share = draws_share_matrices(config, workload);
  const Form fold{OperatorKind::fold, run_square, draws_share ? Sharing::fold : Sharing::none};
  // Each fold has its own default gamma.
  if (config.kernel && (config.kernel->gamma == 0 || !can_share_matrix(config))) return {fold};
  if (can_share_matrix(config)) return {{OperatorKind::gram, run_square, Sharing::all}, fold};
  // A fold's matrix costs as much as n / 2 vectors through X and back.
  const Form panel{OperatorKind::panel, run_panel, Sharing::all};
  const bool pays =
      draws_share && 2 * counts.adjoints * workload.draws_per_batch > config.source.x.table.rows;
  return pays ? std::vector{fold, panel} : std::vector{panel, fold};
}

}  // namespace

void check_support(const Device& device, const char* why_cpu_only) {
  // The version comes first in every layout. Nothing after it can be read if it differs.
  if (device.version != Device::kVersion) {
    throw BackendError("The GPU module has version " + std::to_string(device.version) +
                       " of the device interface, and the core " +
                       std::to_string(Device::kVersion) +
                       ". Reinstall latentcv so that both come from one build.");
  }
  if (why_cpu_only) refuse(device, why_cpu_only);
}

std::vector<Choice> choose(const LaneConfig& config, const ProductCounts& counts,
                           const Workload& workload) {
  const Table& table = config.source.x.table;
  check_precision(*config.device, table);
  if (config.device->single_precision && config.is_ncpls &&
      (counts.needs_columns || config.y_basis.width + config.extras > 1)) {
    refuse(*config.device,
           "Single precision cannot carry N-CPLS, which magnifies rounding at every component, "
           "unless it has multilinear=False and one response or two classes. Use backend='cpu'.");
  }
  const std::vector<Form> squared = squared_forms(config, counts, workload);
  const auto forced = std::ranges::find_if(
      squared, [&](const Form& form) { return form.kind == workload.forced_operator; });
  // A tall X has variable vectors shorter than n, so squaring it would only cost digits.
  const bool wide = table.cols > table.rows && workload.forced_operator != OperatorKind::raw;
  std::vector<Form> forms;
  if (forced != squared.end()) {
    forms.push_back(*forced);
  } else if (!squared.empty() && (wide || config.has_kernel())) {
    forms.push_back(squared.front());
  }
  if (!config.has_kernel()) {
    if (!config.for_final_model) forms.push_back({OperatorKind::raw, run_raw, Sharing::all});
    forms.push_back({OperatorKind::raw, run_raw, Sharing::none});
  } else if (forms[0].sharing == Sharing::all) {
    forms.push_back(squared.back());
  }
  std::vector<Choice> chain;
  // Moments spare the host its steps on long vectors, which the CPU's estimate weighs. Floats
  // cannot afford to square X.
  if (!config.device->single_precision && !config.for_final_model && !config.has_kernel() &&
      (!wide || workload.forced_operator == OperatorKind::moments) && forced == squared.end()) {
    Choice best = std::move(choose_operators(config, counts, workload).front());
    if (best.kind == OperatorKind::moments) {
      chain.push_back({best.kind, std::make_unique<DeviceMoments>(config, std::move(best.op))});
      std::erase_if(forms, [](const Form& form) { return form.run != run_raw; });
    }
  }
  for (const Form& form : forms)
    chain.push_back(
        {form.kind, std::make_unique<DeviceOperator>(config, form, &form == &forms.back())});
  return chain;
}

}  // namespace latentcv::device
