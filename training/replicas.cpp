#include "training/replicas.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "io/hash.h"
#include "networks/checkpoint/tensor_bytes.h"

namespace topgan::training {
namespace {

using Facts = std::map<std::string, std::string>;

struct Disagreement {
  size_t rank;
  std::string subject;
  std::string theirs;
  std::string first;
};

// The same in every process.
std::optional<Disagreement> find_disagreement(launch::Communicator& communicator, const Facts& facts) {
  std::string packed;
  nlohmann::json::to_msgpack(facts, packed);
  const std::vector<std::string> all = communicator.all_gather(packed);
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank] == all[0]) continue;
    auto first = nlohmann::json::from_msgpack(all[0]).get<Facts>();
    auto theirs = nlohmann::json::from_msgpack(all[rank]).get<Facts>();
    for (const auto& [subject, value] : theirs) first.try_emplace(subject);
    for (const auto& [subject, value] : first) {
      if (theirs[subject] != value) return Disagreement{rank, subject, theirs[subject], value};
    }
  }
  return std::nullopt;
}

at::Tensor like(const at::Tensor& tensor, const std::string& bytes) {
  return networks::tensor_from_bytes(bytes, tensor.sizes(), tensor.scalar_type());
}

}  // namespace

void confirm_agreement(launch::Communicator& communicator, const Facts& facts) {
  if (const auto found = find_disagreement(communicator, facts)) {
    throw UserError(
        "Process {} disagrees with process 0 on {}: {} against {}. Give every machine the same build, data "
        "and flags.",
        found->rank, found->subject, found->theirs, found->first);
  }
}

void share_state(launch::Communicator& communicator, const networks::NamedTensors& state) {
  if (communicator.size() == 1) return;
  const at::NoGradGuard no_grad;
  for (const auto& [name, tensor] : state) {
    if (communicator.rank() == 0) {
      communicator.broadcast(std::string(networks::bytes_of(networks::stored_form(tensor))));
    } else {
      tensor.copy_(like(tensor, communicator.broadcast("")));
    }
  }
}

void compare_replicas(launch::Communicator& communicator, const networks::NamedTensors& state) {
  if (communicator.size() == 1) return;
  Facts digests;
  for (const auto& [name, tensor] : state) digests[name] = io::digest_of(networks::bytes_of(tensor)).hex();
  const auto found = find_disagreement(communicator, digests);
  if (!found) return;

  const at::Tensor& own = state.at(found->subject);
  const std::vector<std::string> all = communicator.all_gather(std::string(networks::bytes_of(own)));
  const at::Tensor first = like(own, all[0]);
  const at::Tensor theirs = like(own, all[found->rank]);
  throw std::runtime_error(
      fmt::format("The replica of process {} differs from that of process 0 in {} of shape {}: {} of its {} "
                  "values, by up to {:g}. This state was not saved. Suspect that process's hardware.",
                  found->rank, found->subject, own.sizes(), first.ne(theirs).sum().item<int64_t>(),
                  own.numel(), (first - theirs).abs().max().item<double>()));
}

}  // namespace topgan::training
