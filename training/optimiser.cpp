#include "training/optimiser.h"

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/function_hook.h>

#include <ranges>

#include "ops/adam.h"
#include "ops/threads.h"

namespace topgan::training {

AdamSpec AdamSpec::with_regulariser(int64_t interval) const {
  if (interval == 1) return *this;
  const double main_share = static_cast<double>(interval) / static_cast<double>(interval + 1);
  return {learning_rate * main_share, std::pow(beta2, main_share)};
}

// Buckets start strictly in order, since every process must make the same calls in the same order.
struct Optimiser::CompletionHook : torch::autograd::PostAccumulateGradHook {
  CompletionHook(Optimiser& owner, size_t index) : optimiser(owner), bucket(index) {}

  void operator()(const at::Tensor& /*parameter*/) override {
    Bucket& own = optimiser.buckets_[bucket];
    if (++own.arrived < own.parameters.size()) return;
    collect(own);
    while (optimiser.in_last_backward_ && optimiser.started_.size() < optimiser.buckets_.size()) {
      const Bucket& next = optimiser.buckets_[optimiser.started_.size()];
      if (next.arrived < next.parameters.size()) break;
      optimiser.start_next_bucket();
    }
  }

  Optimiser& optimiser;
  size_t bucket;
};

Optimiser::Optimiser(const networks::Parameters& parameters, const AdamSpec& adam,
                     launch::Communicator& communicator, int64_t bucket_bytes)
    : parameters_(parameters),
      communicator_(communicator),
      adam_(adam),
      gradients_(at::zeros_like(parameters.flat())),
      second_moments_(at::zeros_like(parameters.flat())),
      gradient_views_(parameters.views_of(gradients_)) {
  // One process sends nothing, so larger buckets only save it launches.
  make_buckets(communicator.size() > 1 ? bucket_bytes : 2 * bucket_bytes);
}

Optimiser::~Optimiser() {
  for (const at::Tensor& parameter : parameters_.trained())
    torch::autograd::impl::set_post_acc_grad_hooks(parameter, nullptr);
}

void Optimiser::make_buckets(int64_t bucket_bytes) {
  int64_t end = gradients_.numel();
  Bucket bucket;
  for (const at::Tensor& parameter : std::views::reverse(parameters_.trained())) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameter,
                                                   std::make_unique<CompletionHook>(*this, buckets_.size()));
    const int64_t begin = parameter.storage_offset();
    bucket.parameters.push_back(parameter);
    bucket.views.push_back(gradients_.narrow(0, begin, parameter.numel()));
    if (begin == 0 || (end - begin) * gradients_.element_size() >= bucket_bytes) {
      bucket.gradients = gradients_.slice(0, begin, end);
      buckets_.push_back(std::exchange(bucket, {}));
      end = begin;
    }
  }
}

// Autograd hands a parameter without a gradient its new one as it is, in the parameter's layout. They are
// then added in one launch, where autograd would take one for each.
void Optimiser::collect(Bucket& bucket) {
  std::vector<at::Tensor> targets;
  std::vector<at::Tensor> arrived;
  std::vector<at::Tensor> missing;
  for (size_t i = 0; i < bucket.parameters.size(); ++i) {
    const at::Tensor gradient = std::exchange(bucket.parameters[i].mutable_grad(), {});
    (gradient.defined() ? targets : missing).push_back(bucket.views[i]);
    if (gradient.defined()) arrived.push_back(gradient.as_strided({gradient.numel()}, {1}));
  }
  const bool replaces = std::exchange(bucket.is_stale, false);
  if (replaces && !missing.empty()) at::_foreach_zero_(missing);
  if (!targets.empty()) replaces ? at::_foreach_copy_(targets, arrived) : at::_foreach_add_(targets, arrived);
}

void Optimiser::start_next_bucket() {
  started_.push_back(communicator_.all_reduce_async(buckets_[started_.size()].gradients));
}

// A process may have no samples, and so no pass.
void Optimiser::replace_gradients(const std::function<void()>& passes) {
  for (Bucket& bucket : buckets_) bucket.is_stale = true;
  passes();
  for (Bucket& bucket : buckets_) {
    if (bucket.is_stale) collect(bucket);
  }
}

void Optimiser::backward(const at::Tensor& loss, bool last) {
  in_last_backward_ = last && overlaps_ && communicator_.size() > 1;
  torch::autograd::backward({loss}, {at::full_like(loss, loss_scale_)}, false, false, parameters_.trained());
  in_last_backward_ = false;
  for (Bucket& bucket : buckets_) {
    collect(bucket);
    bucket.arrived = 0;
  }
}

Optimiser::Gradient Optimiser::gradient_of(const at::Tensor& loss) const {
  return torch::autograd::grad({loss}, parameters_.trained(), {at::full_like(loss, loss_scale_)}, false,
                               false,
                               /*allow_unused=*/true);
}

void Optimiser::add(const std::vector<Gradient>& gradients) {
  const int64_t threads = at::get_num_threads();
  ops::run_side_by_side(threads, [&](int64_t thread) {
    for (int64_t i = thread; i < std::ssize(gradient_views_); i += threads) {
      const at::Tensor& total = gradient_views_[i];
      bool is_stale = buckets_.front().is_stale;
      for (const Gradient& gradient : gradients) {
        if (gradient[i].defined())
          std::exchange(is_stale, false) ? total.copy_(gradient[i]) : total.add_(gradient[i]);
      }
      if (is_stale) total.zero_();
    }
  });
  for (Bucket& bucket : buckets_) bucket.is_stale = false;
}

// A regulariser leaves some parameters without a gradient, so some buckets may not have started yet.
void Optimiser::reduce() {
  while (communicator_.size() > 1 && started_.size() < buckets_.size()) start_next_bucket();
  for (const auto& wait : std::exchange(started_, {})) wait();
  if (loss_scale_ != 1) gradients_.div_(loss_scale_);
}

at::Tensor Optimiser::step(int64_t count, double rate_factor) {
  at::Tensor non_finite = at::zeros({}, gradients_.options().dtype(at::kLong));
  ops::adam_update({parameters_.flat(), gradients_, second_moments_, non_finite},
                   {adam_.learning_rate * rate_factor, adam_.beta2, count});
  return non_finite;
}

}  // namespace topgan::training
