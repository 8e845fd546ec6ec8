#pragma once

#include <functional>
#include <vector>

#include "launch/communicator.h"
#include "networks/parameters.h"

namespace topgan::training {

// A 3×3 layer of 512 channels fills one, and so need not wait for the layer before it.
inline constexpr int64_t kBucketBytes = int64_t{8} << 20;

struct AdamSpec {
  double learning_rate, beta2;

  // A lazy regulariser takes an extra step every `interval` iterations, and the rate and β₂ make up for that.
  // With an interval of 1 it joins the main step, and nothing changes.
  AdamSpec with_regulariser(int64_t interval) const;
};

// One network's gradients and Adam state, in buffers laid out like its parameters.
class Optimiser {
 public:
  // Gradients are collected and exchanged in buckets of about `bucket_bytes`.
  Optimiser(const networks::Parameters& parameters, const AdamSpec& adam, launch::Communicator& communicator,
            int64_t bucket_bytes = kBucketBytes);
  Optimiser(const Optimiser&) = delete;
  Optimiser& operator=(const Optimiser&) = delete;
  ~Optimiser();

  // Runs `passes`, whose gradients replace those of the last step. That saves a pass to clear them, and one
  // to read the zeros.
  void replace_gradients(const std::function<void()>& passes);

  // Adds the loss's gradient. If it is the phase's `last`, each bucket starts its way to the other processes
  // as soon as it is complete.
  void backward(const at::Tensor& loss, bool last);

  // The same in two parts, of which the first may run on several threads at once. A Gradient has a tensor for
  // each parameter, which is undefined where the loss does not depend on it.
  using Gradient = std::vector<at::Tensor>;
  Gradient gradient_of(const at::Tensor& loss) const;
  void add(const std::vector<Gradient>& gradients);

  // From now on, buckets wait for reduce(). A recorded graph can't be left in the middle of a backward pass.
  void stop_overlapping() { overlaps_ = false; }

  // Makes backward passes carry `scale` times the gradient, which reduce() takes out again.
  void scale_losses(double scale) { loss_scale_ = scale; }

  // Finishes summing the gradients over all processes.
  void reduce();

  // Takes step number `count`. Returns how many gradients were not finite.
  at::Tensor step(int64_t count, double rate_factor = 1);

  networks::NamedTensors gradients() const { return parameters_.named_views_of(gradients_); }
  networks::NamedTensors second_moments() const { return parameters_.named_views_of(second_moments_); }

 private:
  struct Bucket {
    at::Tensor gradients;
    std::vector<at::Tensor> parameters, views;  // Each parameter's part of `gradients`.
    size_t arrived = 0;                         // In this backward pass.
    bool is_stale = false;                      // Its gradients count as zeros.
  };
  struct CompletionHook;

  void make_buckets(int64_t bucket_bytes);
  static void collect(Bucket& bucket);
  void start_next_bucket();

  const networks::Parameters& parameters_;
  launch::Communicator& communicator_;
  AdamSpec adam_;
  double loss_scale_ = 1;
  at::Tensor gradients_, second_moments_;
  std::vector<at::Tensor> gradient_views_;  // In each parameter's shape.

  std::vector<Bucket> buckets_;  // From the last layer to the first, as backward completes them.
  std::vector<std::function<void()>> started_;
  bool overlaps_ = true;
  bool in_last_backward_ = false;
};

}  // namespace topgan::training
