// The frozen network of --vision-aided. A run records its checksum, and refuses any other.
#pragma once

#include <memory>

#include "job/console/console.h"
#include "job/folder/plan.h"
#include "launch/communicator.h"
#include "networks/pretrained/dinov2.h"

namespace topgan::job {

// Fetches and checks it, and records its checksum and size in the plan. If that fails, a new run of the
// default recipe goes without it. Any other throws Error.
void prepare_backbone(Plan& plan, bool may_download, Console& console);

// All processes call this together, each with its machine's --dinov2. Null unless the run is vision-aided.
std::shared_ptr<const networks::Dinov2> open_backbone(const Settings& settings, const std::string& source,
                                                      launch::Communicator& communicator, at::Device device);

}  // namespace topgan::job
