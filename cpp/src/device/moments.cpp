#include "device/moments.hpp"

#include "device/tensor.hpp"
#include "operators/moment_sums.hpp"

namespace latentcv::device {
namespace {

// The work space on the device for one run. The team's threads use it one at a time, within the
// calling thread's session.
class CellWork {
 public:
  CellWork(const Session& session, const LaneConfig& config)
      : session_(session),
        device_(session.device),
        raw_(session.resident(config.source.x, config.scaled())),
        shift_(device_, config.source.x.shift(config.centred()).transpose()) {}

  // One wait serves all these cells.
  void sum(std::span<const RemoteMoments::Cell> cells, const RemoteMoments::Use& use) {
    const std::lock_guard lock(guard_);
    const Index p = raw_.rows(), count = cells[0].others.cols();
    Index rows = 0, longest = 0;
    for (const auto& cell : cells) {
      rows += std::ssize(cell.rows);
      longest = std::max(longest, std::ssize(cell.rows));
    }
    if (longest > longest_) {
      session_.room(1.0 * p * (p + count), 1.0 * longest * (p + count + 2), "The moments of X");
      longest_ = longest;
    }
    transfers_.start(rows * (count + 2) + std::ssize(cells) * p * (p + count));
    std::vector<std::pair<const double*, const double*>> found;
    for (const auto& cell : cells) {
      Vector places(cell.rows.size());
      std::ranges::copy(cell.rows, places.begin());
      transfers_.put(places_, places);
      transfers_.put(factors_, cell.others.col(0));
      transfers_.put(others_, cell.others);
      picked_.set_picked(raw_, shift_, factors_, places_);
      out_.set_inner_products(picked_, picked_);
      const double* const squares = transfers_.get(out_);
      out_.set_inner_products(others_, picked_);
      found.emplace_back(squares, transfers_.get(out_));
    }
    transfers_.wait();
    for (Index i = 0; const auto& [squares, crossed] : found)
      use(i++, {squares, p, p}, {crossed, count, p});
  }

 private:
  const Session& session_;
  std::mutex guard_;
  const Device& device_;
  const Tensor &raw_, shift_;
  Tensor places_{device_}, factors_{device_}, others_{device_}, picked_{device_}, out_{device_};
  Transfers transfers_{device_};
  Index longest_ = 0;
};

// The CPU's operator, on a copy of the settings that points back here.
class DeviceMoments final : public Operator, public RemoteMoments {
 public:
  explicit DeviceMoments(const LaneConfig& given) : config(given) { config.remote = this; }

  LaneConfig config;
  std::unique_ptr<Operator> moments;

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    const Session session(*config.device, team);
    CellWork work(session, config);
    work_ = &work;
    moments->run(jobs, callbacks, team);
  }

  void sum(std::span<const Cell> cells, const Use& use) override { work_->sum(cells, use); }

 private:
  CellWork* work_ = nullptr;  // Valid only during `run`.
};

}  // namespace

std::unique_ptr<Operator> moments_operator(const LaneConfig& config, const ProductCounts& counts,
                                           const Workload& workload) {
  auto made = std::make_unique<DeviceMoments>(config);
  Choice best = std::move(choose_operators(made->config, counts, workload).front());
  if (best.kind != OperatorKind::moments) return nullptr;
  made->moments = std::move(best.op);
  return made;
}

}  // namespace latentcv::device
