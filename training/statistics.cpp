#include "training/statistics.h"

#include <cmath>

namespace topgan::training {

at::Tensor empty_statistics(at::Device device) {
  return at::zeros({kStatisticNames.size(), 3}, at::TensorOptions(device).dtype(at::kDouble));
}

std::map<std::string, Moments> read_statistics(const at::Tensor& table) {
  const at::Tensor on_host = table.cpu();
  const auto rows = on_host.accessor<double, 2>();
  std::map<std::string, Moments> moments;
  for (int64_t row = 0; row < rows.size(0); ++row) {
    const double count = rows[row][0];
    if (count == 0) continue;
    const double mean = rows[row][1] / count;
    const double variance = std::max(rows[row][2] / count - mean * mean, 0.0);
    moments[std::string(kStatisticNames.at(row))] = {std::llround(count), mean, std::sqrt(variance)};
  }
  return moments;
}

}  // namespace topgan::training
