#include "device/columns.hpp"
#include "device/lanes.hpp"
#include "device/runner.hpp"

namespace latentcv::device {

class RawForm {
 public:
  using LaneType = ColumnLane;

  RawForm(const Run& run, Station& station, const Columns& shared, Index width)
      : station(station),
        view_(run.view),
        lone_(run.sharing == Sharing::none),
        own_(run.session, run.view),
        columns_(lone_ ? own_ : shared),
        width_(width),
        out_(run.session.device) {}

  Station& station;

  Task prepare(Block<ColumnLane>& block) {
    const std::vector<const Fold*> folds = folds_of(block);
    if (lone_) own_.centre_on(folds[0]->x_train());
    std::vector<Scaled> scalings;
    co_await columns_.measure(station, folds, out_, scalings);
    const double most_inflation = station.session.device.single ? 1e2 : 1e4;
    for (std::size_t i = 0; i < folds.size(); ++i) {
      ColumnLane& lane = *block.lanes[i];
      lane.doubted = !lone_ && scalings[i].shifted_energy > most_inflation * scalings[i].energy;
      lane.energy = scalings[i].energy;
      lane.columns = std::move(scalings[i].columns);
    }
  }

  Task serve(Block<ColumnLane>&, std::span<ColumnLane* const> waiting) {
    const std::vector<Order<ColumnLane>> all = orders_of(waiting);
    std::vector<Order<ColumnLane>> by_direction[2];
    for (const auto& order : all)
      by_direction[order.lane->request.product == Lane::Product::forward].push_back(order);
    for (int forward = 0; forward < 2; ++forward) {
      for (Orders rest = by_direction[forward]; !rest.empty();) {
        const Orders orders = rest.first(std::min(width_, std::ssize(rest)));
        Task product = forward ? to_samples(orders) : to_variables(orders);
        co_await product;
        rest = rest.subspan(orders.size());
      }
    }
  }

 private:
  using Orders = std::span<const Order<ColumnLane>>;

  Task to_samples(Orders orders) {
    const Tensor& x = columns_.used();
    const Index count = std::ssize(orders), p = x.rows();
    out_.set_inner_products(x, station.send(p, count, [&](Index k, double* values) {
      const auto [lane, index] = orders[k];
      VectorMap(values, p) =
          ConstVectorMap(lane->input(index), p).cwiseProduct(lane->columns.factor);
    }));
    const auto samples = co_await station.fetch(out_);
    station.for_each(count, x.cols(), [&](Index k) {
      const auto [lane, index] = orders[k];
      lane->gather(samples.col(k).data(), lane->output(index));
      if (view_.keeps) std::copy_n(lane->input(index), p, lane->output(index) + lane->fold.size());
    });
  }

  Task to_variables(Orders orders) {
    const Tensor& x = columns_.used();
    const Index count = std::ssize(orders), p = x.rows();
    out_.set_product(x, station.send(x.cols(), count, [&](Index k, double* values) {
      orders[k].lane->scatter(orders[k].lane->input(orders[k].index), values);
    }));
    const auto variables = co_await station.fetch(out_);
    station.for_each(count, p, [&](Index k) {
      const auto [lane, index] = orders[k];
      VectorMap(lane->output(index), p) = variables.col(k).cwiseProduct(lane->columns.factor);
    });
  }

  const View& view_;
  bool lone_;
  Columns own_;
  const Columns& columns_;
  Index width_;
  Tensor out_;
};

void run_raw(const Run& run) {
  Columns shared(run.session, run.view);
  const Index width =
      run.width(run.copies() * (2 * run.rows() + 3) * run.cols(),
                2 * std::max(run.rows(), run.cols()), 2 * run.cols(), "Centring and scaling X");
  if (run.sharing == Sharing::all) shared.centre_on({0, shared.raw.cols()});
  run_blocks<RawForm>(run, width, shared, width);
}

}  // namespace latentcv::device
