#include "training/loop_context.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "training/phase.h"
#include "training/statistics.h"

namespace topgan::training {
namespace {

using nlohmann::json;

// The one list of fields, for saving and loading alike.
void for_fields(auto& context, const auto& visit) {
  visit("iteration", context.iteration);
  visit("images_seen", context.images_seen);
  visit("generator_updates", context.generator_updates);
  visit("discriminator_updates", context.discriminator_updates);
  visit("topk_k", context.topk_k);
  visit("topk_epoch_images", context.topk_epoch_images);
  visit("tick", context.tick);
  visit("tick_start_images", context.tick_start_images);
  visit("augment_p", context.augment_p);
  visit("ada_signs", context.ada_signs);
  visit("pl_mean", context.pl_mean);
  visit("lecam_sums", context.lecam_sums);
  visit("spoilt_streaks", context.spoilt_streaks);
}

// JSON has no NaN or ∞, so those are written as text.
json written(const at::Tensor& tensor) {
  if (tensor.dim() == 0) {
    const auto value = tensor.item<double>();
    return std::isfinite(value) ? json(value) : json(std::to_string(value));
  }
  json list = json::array();
  for (const at::Tensor& item : tensor.cpu().unbind()) list.push_back(written(item));
  return list;
}
json written(const auto& number) { return number; }

void read(const json& source, const at::Tensor& tensor) {
  if (tensor.dim() == 0) {
    tensor.fill_(source.is_string() ? std::stod(source.get<std::string>()) : source.get<double>());
    return;
  }
  for (int64_t i = 0; i < tensor.size(0); ++i) read(source.at(i), tensor[i]);
}
template <class Number>
  requires std::is_arithmetic_v<Number>
void read(const json& source, Number& number) {
  source.get_to(number);
}

}  // namespace

LoopContext::LoopContext(at::Device device, double initial_augment_p)
    : tick_statistics(empty_statistics(device)) {
  augment_p = at::full({}, initial_augment_p, tick_statistics.options());
  ada_signs = at::zeros({2}, tick_statistics.options());
  pl_mean = at::zeros({}, tick_statistics.options());
  lecam_sums = at::zeros({2, 2}, tick_statistics.options());
  spoilt_streaks = at::zeros({kPhases.size()}, tick_statistics.options());
}

// Statistics go by name, so that a later version can add some and still load this one's.
void to_json(nlohmann::json& json, const LoopContext& context) {
  for_fields(context, [&](const char* name, const auto& field) { json[name] = written(field); });
  const nlohmann::json rows = written(context.tick_statistics);
  for (size_t row = 0; row < rows.size(); ++row)
    json["tick_statistics"][std::string(kStatisticNames.at(row))] = rows[row];
}

void from_json(const nlohmann::json& json, LoopContext& context) {
  for_fields(context, [&](const char* name, auto& field) { read(json.at(name), field); });
  const nlohmann::json none = {0, 0, 0};
  for (int64_t row = 0; row < context.tick_statistics.size(0); ++row) {
    read(json.at("tick_statistics").value(std::string(kStatisticNames.at(row)), none),
         context.tick_statistics[row]);
  }
}

}  // namespace topgan::training
