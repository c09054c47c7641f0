#include "device/runner.hpp"

#include "support/buckets.hpp"

namespace latentcv::device {

Index Run::width(double fixed, double each, double length, const char* what) const {
  // Enough columns to fill a large GPU with the tiles of one product, unless the host's share of so
  // many lanes would pass `kHostBytes`.
  constexpr Index kMostLanes = 4096;
  constexpr double kHostBytes = 12 * kBudget;
  const Index responses = config.y_basis.width + config.extras, components = config.components;
  const double bytes = 8 * (rows() * (components + responses + 4) +
                            length * (2 * responses + 3 + (responses > 1 ? components : 0)));
  // A product cannot be interrupted, so a very large table gets narrower blocks.
  const auto prompt = static_cast<Index>(std::clamp<double>(2e11 / fixed, 256, kMostLanes));
  return std::min({prompt, std::max<Index>(1, static_cast<Index>(kHostBytes / bytes)),
                   session.room(fixed, each * buffers(), what)});
}

std::vector<Codes> Run::blocks(Index width) const {
  const Index count = std::ssize(jobs);
  Codes group_of = sharing == Sharing::none ? first_codes(count) : Codes(count, 0);
  for (Index job = 0; sharing == Sharing::fold && job < count; ++job)
    group_of[job] = static_cast<Code>(jobs[job].split - jobs[job].draw->plan->splits.data());
  const Buckets groups(group_of);
  // One group is cut into an even number of blocks, so that both buffers stay busy to the end.
  const Index step = groups.size() == 1 ? buffers() : 1;
  std::vector<Codes> blocks;
  for (Index group = 0; group < groups.size(); ++group) {
    const Rows members = groups[group];
    const Index size = std::ssize(members),
                parts = std::min(size, ceil_div(size, step * width) * step);
    for (Index i = 0; i < parts; ++i) {
      blocks.emplace_back(members.begin() + size * i / parts,
                          members.begin() + size * (i + 1) / parts);
    }
  }
  return blocks;
}

void Run::check(const OperatorLane& lane) const {
  if (!last || !lane.lost_precision) return;
  refuse(session.device,
         "Single precision cannot carry " + std::to_string(config.components) +
             " component(s) on this X: one of them is lost in the rounding of the larger ones, or "
             "X has no rank left. Use fewer components, scaling='autoscale' if the columns differ "
             "widely in size, or backend='cpu'.");
}

}  // namespace latentcv::device
