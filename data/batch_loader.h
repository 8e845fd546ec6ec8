#pragma once

#include <memory>

#include "data/batch.h"
#include "data/training_set.h"

namespace topgan::data {

struct LoaderOptions {
  uint64_t seed = 0;
  int64_t images_seen = 0;  // Where in the data order the first batch begins.
  int64_t batch = 0;        // Over all processes.
  int64_t group = 1;        // A process takes whole ones.
  int64_t rank = 0;
  int64_t processes = 1;
  int64_t workers = 3;  // Threads that read ahead; at least one is used.
  at::Device device = at::kCPU;
};

// Reads one process's share of each batch ahead of the loop. The set must outlive it.
class BatchLoader {
 public:
  BatchLoader(const TrainingSet& set, const LoaderOptions& options);
  ~BatchLoader();

  // Channels-last bytes and float32 labels, ready for the device's current stream. If a picture of this very
  // batch could not be read, throws the UserError that names it, so all earlier batches are still trained on.
  RealBatch next();

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace topgan::data
