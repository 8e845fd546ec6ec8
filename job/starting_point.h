// The three ways in which a training starts, each with its settings settled and checked.
#pragma once

#include "base/message.h"
#include "job/folder/plan.h"
#include "job/options/data_opener.h"
#include "launch/placement.h"
#include "networks/checkpoint/model.h"

namespace topgan::job {

struct StartRequest {
  const TrainFlags& typed;
  const launch::Placement& placement;
  DataOpener& data;
};

struct StartingPoint {
  Plan plan;                               // As yet without its folder.
  const data::TrainingSet* set = nullptr;  // Until the request's DataOpener opens another.
  std::string model_checksum;
  bool has_data_changed = false;  // Or its pixels, since the run that is continued was trained on it.
  Messages notes;

  bool is_finished() const;
};

// All throw UserError for flags that don't suit one another, the data or the model.
StartingPoint start_afresh(const StartRequest& request);
StartingPoint fine_tune(const StartRequest& request, const networks::Model& model);
StartingPoint carry_on(const StartRequest& request, const networks::Model& model, Start start);

}  // namespace topgan::job
