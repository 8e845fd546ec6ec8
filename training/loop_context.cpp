#include "training/loop_context.h"

#include <nlohmann/json.hpp>

#include "training/losses/statistics.h"

namespace topgan::training {

LoopContext::LoopContext(at::Device device, double initial_augment_p)
    : tick_statistics(empty_statistics(device)) {
  augment_p = at::full({}, initial_augment_p, tick_statistics.options());
  ada_signs = at::zeros({2}, tick_statistics.options());
  pl_mean = at::zeros({}, tick_statistics.options());
  lecam_sums = at::zeros({2, 2}, tick_statistics.options());
  non_finite_streaks = at::zeros({kPhaseNames.size()}, tick_statistics.options());
}

StateDict LoopContext::state_dict() {
  StateDict state{.fields = {
                      {"iteration", &iteration},
                      {"images_seen", &images_seen},
                      {"generator_updates", &generator_updates},
                      {"discriminator_updates", &discriminator_updates},
                      {"vision_updates", &vision_updates},
                      {"topk_k", &topk_k},
                      {"topk_epoch_images", &topk_epoch_images},
                      {"tick", &tick},
                      {"tick_start_images", &tick_start_images},
                      {"augment_p", augment_p},
                      {"ada_signs", ada_signs},
                      {"pl_mean", pl_mean},
                      {"lecam_sums", lecam_sums},
                      {"spoilt_streaks", non_finite_streaks},
                  }};
  for (int64_t row = 0; row < tick_statistics.size(0); ++row)
    state.fields["tick_statistics." + std::string(kStatisticNames.at(row))] = tick_statistics[row];
  return state;
}

void to_json(nlohmann::json& json, const LoopContext& context) {
  json = LoopContext(context).state_dict().save_fields();
}

void from_json(const nlohmann::json& json, LoopContext& context) { context.state_dict().load_fields(json); }

}  // namespace topgan::training
