#include "operators/moment_sums.hpp"

#include <cmath>

#include "plan/cells.hpp"
#include "support/buckets.hpp"

namespace latentcv {
namespace {

using PartitionBins = LaneMoments::PartitionBins;

// A row's place in a partition: 0 if it never trains, 1 if it always does, else 2 + its bin.
Index place_of(const PartitionBins& partition, Index row) {
  const Code label = partition.labels[row];
  return label < 0 ? label == kTrainOnly
                   : 2 + (partition.span == 1 ? label : label / partition.span);
}

// row_of[row] for each of `rows`, kept in `room`. An empty `row_of` is the identity.
Rows joined(Rows row_of, Rows rows, Codes& room) {
  if (row_of.empty()) return rows;
  room.resize(rows.size());
  std::ranges::transform(rows, room.begin(), [&](Code row) { return row_of[row]; });
  return room;
}

// The positions among `rows` of those that have the same place in every partition, by first
// appearance.
Buckets group_by_places(std::span<const PartitionBins> partitions, Rows rows) {
  Cells cells(std::ssize(rows));
  for (const PartitionBins& partition : partitions)
    cells.refine(partition.bins() + 2, [&](Index i) { return place_of(partition, rows[i]); });
  return Buckets(cells.of_row);
}

// The cells, less the one that never trains. Long ones are cut so that threads can share them.
std::vector<Codes> find_cells(std::span<const PartitionBins> partitions, Rows rows, Index longest,
                              Team& team) {
  // Each run of rows is grouped by itself, and then the first rows of all those groups are.
  constexpr Index kRun = 8192;
  const double seconds = kRates.step * std::ssize(rows);
  const auto run_of = [&](Index run) {
    return rows.subspan(run * kRun, std::min(kRun, std::ssize(rows) - run * kRun));
  };
  std::vector<Buckets> runs(ceil_div(std::ssize(rows), kRun));
  team.parallel_for(
      std::ssize(runs), [&](Index run) { runs[run] = group_by_places(partitions, run_of(run)); },
      seconds * std::ssize(partitions));
  Codes firsts;
  std::vector<std::pair<Index, Index>> origins;
  for (Index run = 0; run < std::ssize(runs); ++run) {
    for (Index group = 0; group < runs[run].size(); ++group) {
      firsts.push_back(run_of(run)[runs[run][group][0]]);
      origins.emplace_back(run, group);
    }
  }
  const Buckets groups = group_by_places(partitions, firsts);
  std::vector<std::vector<Codes>> pieces(groups.size());
  const auto collect = [&](Index cell) {
    const auto trains_it = [&](const PartitionBins& partition) {
      return place_of(partition, firsts[groups[cell][0]]) > 0;
    };
    if (std::ranges::none_of(partitions, trains_it)) return;
    std::vector<Codes>& own = pieces[cell];
    for (Code part : groups[cell]) {
      const auto [run, group] = origins[part];
      const Rows among = run_of(run);
      for (Code position : runs[run][group]) {
        if (own.empty() || std::ssize(own.back()) == longest) own.emplace_back();
        own.back().push_back(among[position]);
      }
    }
  };
  team.parallel_for(groups.size(), collect, 2 * seconds);
  std::vector<Codes> cells;
  for (auto& own : pieces) std::ranges::move(own, std::back_inserter(cells));
  return cells;
}

constexpr Index kSlice = 64;
using Slice = Eigen::Array<double, kSlice, 1>;
using Slices = Eigen::Array<double, kSlice, Eigen::Dynamic>;

// From a slice of every cell, that of every output: the bins before one plus the bins after it.
// `members` lists the cells in each place of each partition.
void combine_cells(std::span<const PartitionBins> partitions, std::span<const Buckets> members,
                   Columns<const double> cells, Slices& bins, Slices& outputs) {
  for (Index f = 0; f < std::ssize(partitions); ++f) {
    const Index count = partitions[f].bins(), first = partitions[f].first_output;
    for (Index place = 1; place < count + 2; ++place) {
      const Rows own = place < members[f].size() ? members[f][place] : Rows();
      using Part = Eigen::Array<double, 8 * kPacket, 1>;
      for (Index i = 0; i < kSlice; i += Part::SizeAtCompileTime) {
        Part sum = Part::Zero();
        for (Code cell : own)
          unroll<8>([&](int k) {
            sum.segment<kPacket>(k * kPacket) += Eigen::Array<double, kPacket, 1>::Map(
                cells.data + cell * cells.stride + i + k * kPacket);
          });
        Part::Map(&bins(i, place)) = sum;
      }
    }
    outputs.col(first) = bins.col(1);
    for (Index bin = 0; bin < count; ++bin)
      outputs.col(first + bin + 1) = outputs.col(first + bin) + bins.col(2 + bin);
    for (Index bin = count - 2; bin >= 0; --bin) {
      outputs.col(first + bin) += bins.col(3 + bin);
      bins.col(2 + bin) += bins.col(3 + bin);
    }
  }
}

}  // namespace

RowMoments::RowMoments(const LaneConfig& config)
    : MomentLayout{config.source.x.table.cols,
                   config.source.x.table.cols + 1 + config.y_basis.width},
      config_(config),
      shift_(config.source.x.shift(config.centred())) {}

void RowMoments::load(const Draw& draw, Rows rows, bool with_x, double* out, Index stride) const {
  const ResponseBasis& y_basis = config_.y_basis;
  const std::span<const double> weights = config_.source.data.weights;
  const Index loaded = with_x ? cols : 0;
  Codes room;
  if (with_x)
    load_rows({config_.source.x.table, shift_.data()}, joined(draw.x_of, rows, room), 0, cols, out,
              stride);
  for (Code row : joined(draw.y_of, rows, room)) {
    const double *const y = y_basis.row(row), *const origin = y_basis.origin.data();
    out[loaded] = 1;
    for (Index k = 0; k < y_basis.width; ++k) out[loaded + 1 + k] = y[k] - origin[k];
    if (!weights.empty()) VectorMap(out, loaded + 1 + y_basis.width) *= std::sqrt(weights[row]);
    out += stride;
  }
}

LoadVectors RowMoments::loader(const Draw& draw, Rows rows) const {
  return [this, &draw, rows](Index first, Index count, double* out, Index stride) {
    load(draw, rows.subspan(first, count), true, out, stride);
  };
}

void RowMoments::add(const Draw& draw, Rows rows, double* sums, Write write) const {
  add_rows(std::ssize(rows), loader(draw, rows), sums, write);
}

Vector RowMoments::sum(const Draw& draw, Rows rows) const {
  return sum_rows(std::ssize(rows), loader(draw, rows), config_.team);
}

void RowMoments::sum_cells(const Draw& draw, std::span<const Codes> cells, double* sums,
                           Index stride, Team& team) const {
  const Index count = std::ssize(cells);
  if (!config_.remote) {
    Index rows = 0;
    for (const Codes& cell : cells) rows += std::ssize(cell);
    return team.parallel_for(
        count, [&](Index cell) { add(draw, cells[cell], sums + cell * stride, Write::assign); },
        4 * kRates.flop * rows * size());
  }
  const auto most = std::max<Index>(1, static_cast<Index>(kBudget / 8 / (width * cols)));
  Matrix products = Matrix::Zero(width, cols + 1);
  for (Index first = 0; first < count; first += most) {
    std::vector<RemoteMoments::Cell> sent;
    for (const Codes& cell : cells.subspan(first, std::min(most, count - first))) {
      Codes room;
      const Rows rows = joined(draw.x_of, cell, room);
      Matrix others(width - cols, std::ssize(cell));
      load(draw, cell, false, others.data(), others.rows());
      sent.push_back({Codes(rows.begin(), rows.end()), others.transpose()});
    }
    config_.remote->sum(sent, [&](Index cell, auto squares, auto crossed) {
      const Matrix& others = sent[cell].others;
      products.topLeftCorner(cols, cols) = squares;
      products.bottomLeftCorner(others.cols(), cols) = crossed;
      for (Index k = 0; k < others.cols(); ++k)
        products(cols + k, cols) = others.col(k).dot(others.col(0));
      pack(products, others.rightCols(others.cols() - 1).squaredNorm(),
           sums + (first + cell) * stride, Write::assign);
    });
    team.checkpoint();
  }
}

LaneMoments::LaneMoments(const LaneConfig& config, const RowMoments& layout, const Draw& draw,
                         std::span<const PartitionBins> partitions, const Matrix& class_factors,
                         Team& team)
    : stride_(ceil_div(layout.size(), kSlice) * kSlice + 8) {
  const Dataset& data = config.source.data;
  const Index outputs = partitions.back().output(kOuterTest) + 1, slices = stride_ / kSlice;
  const bool by_class = class_factors.size() > 0;
  Codes class_of(data.rows, 0);
  for (Index row = 0; by_class && row < data.rows; ++row)
    class_of[row] = data.labels[draw.y_of.empty() ? row : draw.y_of[row]];
  const Buckets classes(class_of);
  if (by_class)
    std::fill_n(outputs_ = weighted_.reserve(outputs * stride_), outputs * stride_, 0.0);
  const Index pieces = std::clamp<Index>(static_cast<Index>(kBudget / 8 / stride_), 1, 128);

  for (Index label = 0; label < classes.size(); ++label) {
    if (by_class && class_factors.col(label).isZero(0)) continue;
    const std::vector<Codes> cells = find_cells(
        partitions, classes[label], std::max<Index>(2048, ceil_div(data.rows, pieces)), team);
    const Index count = std::ssize(cells);
    // Without class weights the outputs replace the cells, a slice at a time.
    double* const sums = cells_.reserve(std::max(count, by_class ? 0 : outputs) * stride_);
    if (!by_class) outputs_ = sums;
    if (count == 0 && by_class) continue;
    layout.sum_cells(draw, cells, sums, stride_, team);
    for (Index cell = 0; cell < count; ++cell)
      std::fill(sums + cell * stride_ + layout.size(), sums + (cell + 1) * stride_, 0.0);

    std::vector<Buckets> members;
    for (const PartitionBins& partition : partitions) {
      Codes places;
      for (const Codes& cell : cells)
        places.push_back(static_cast<Code>(place_of(partition, cell[0])));
      members.emplace_back(places);
    }
    constexpr Index kSlicesPerTask = 16;
    team.parallel_for(
        ceil_div(slices, kSlicesPerTask),
        [&](Index task) {
          Slices bins(kSlice, kMostBins + 2), out(kSlice, outputs);
          for (Index slice = task * kSlicesPerTask;
               slice < std::min(slices, (task + 1) * kSlicesPerTask); ++slice) {
            const auto part = [&](double* base, Index i) {
              return Eigen::Map<Slice>(base + i * stride_ + slice * kSlice);
            };
            for (Index cell = 0; cell < count; ++cell) {
              // The processor cannot follow this many streams.
              for (Index i = kSlice; i < 2 * kSlice; i += 8)
                simd::prefetch(part(sums, cell).data() + i);
            }
            combine_cells(partitions, members, {sums + slice * kSlice, stride_}, bins, out);
            for (Index i = 0; i < outputs; ++i) {
              if (by_class) {
                part(outputs_, i) += class_factors(i, label) * out.col(i);
              } else {
                part(outputs_, i) = out.col(i);
              }
            }
          }
        },
        2 * kRates.step * outputs * stride_);
  }
}

}  // namespace latentcv
