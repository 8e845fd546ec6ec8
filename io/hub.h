// Models from the Hugging Face hub, in the cache that its Python library uses, so that each finds what the
// other has fetched. The HF_ variables that are read here mean what they do there.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/http.h"
#include "io/progress.h"

namespace topgan::io {

struct HubModel {
  std::string name;  // Such as "facebook/dinov2-small".
  std::vector<std::string> files;
};

// Whether the text has the form owner/model.
bool is_hub_name(std::string_view text);

// The folder in the cache that has all of the files, if there is one.
std::optional<std::filesystem::path> find_hub_model(const HubModel& model);

// The same, downloading those that are missing. What is cached is never updated. Throws Error.
std::filesystem::path download_hub_model(const HubModel& model, const Progress& progress = {});

// HF_TOKEN, or else the token that `hf auth login` stored, for a URL on the hub's own host and port. Nothing
// for any other. Throws UserError.
std::string hub_token_for(const std::string& url);

// A sentence about the token, with a space before it, if the hub has denied access to that URL.
std::string hub_access_advice(const std::string& url, const HttpError& error);

}  // namespace topgan::io
