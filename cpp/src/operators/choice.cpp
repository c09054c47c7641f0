#include "operators/choice.hpp"

namespace latentcv {
namespace {

// What fits the allowance comes first, by time. The rest follows by size.
void sort_offers(Offers& offers, const RunSize& size) {
  const double least = std::ranges::min(offers, {}, &Offer::bytes).bytes;
  // A kernel always needs an n x n matrix, so a faster form may take up to this many bytes.
  constexpr double kKernelAllowance = 1e9;
  const double for_kernel = size.config.has_kernel() ? kKernelAllowance : 0;
  const double allowance = std::max({size.allowance, 1.5 * least, for_kernel});
  std::ranges::stable_sort(offers, {}, [&](const Offer& offer) {
    return std::pair(offer.bytes > allowance ? offer.bytes : 0, offer.seconds);
  });
}

bool is_stable(const Offer& offer) {
  return offer.kind == OperatorKind::raw || offer.kind == OperatorKind::factor;
}

}  // namespace

std::vector<Choice> choose_operators(const LaneConfig& config, const ProductCounts& counts,
                                     const Workload& workload) {
  const RunSize size(config, counts, workload);
  Offers offers;
  for (const auto offer : {offer_gram, offer_panel, offer_fold, offer_raw, offer_moments})
    offer(size, offers);
  sort_offers(offers, size);
  const auto forced = std::ranges::find_if(
      offers, [&](const Offer& offer) { return offer.kind == workload.forced_operator; });
  const Offer& first = forced == offers.end() ? offers.front() : *forced;
  const std::string rows = std::to_string(config.source.x.table.rows);
  require_memory(first.bytes,
                 (config.has_kernel() ? "A kernel on " : "This model on ") + rows + " rows",
                 config.has_kernel() ? "Use fewer rows, or a linear model."
                                     : "Use fewer components or responses.");

  std::vector<Choice> chain;
  const auto add = [&](const Offer& offer) { chain.push_back({offer.kind, offer.make()}); };
  add(first);
  if (!config.has_kernel() && !is_stable(first)) add(*std::ranges::find_if(offers, is_stable));
  add(config.has_kernel() ? unshared_fold_offer(size) : unbatched_raw_offer(size));
  return chain;
}

}  // namespace latentcv
