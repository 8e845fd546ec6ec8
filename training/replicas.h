// Keeps a job's processes in agreement. All of them make these calls together.
#pragma once

#include <map>
#include <string>

#include "launch/communicator.h"
#include "networks/parameters.h"

namespace topgan::training {

// Throws UserError, naming the process, unless each has the same facts as process 0.
void confirm_agreement(launch::Communicator& communicator, const std::map<std::string, std::string>& facts);

// Gives every process the tensors of process 0.
void share_state(launch::Communicator& communicator, const networks::NamedTensors& state);

// Throws, naming the process and the tensor, unless each has the same bits as process 0.
// The tensors are in their stored form.
void compare_replicas(launch::Communicator& communicator, const networks::NamedTensors& state);

}  // namespace topgan::training
