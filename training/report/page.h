// The report: one HTML file that needs no network. It links to the grids, and holds all else.
#pragma once

#include <filesystem>
#include <vector>

#include "training/report/history.h"

namespace topgan::training {

inline constexpr const char* kReportName = "report.html";

// Several runs share the charts. Throws io::WriteError.
void write_page(const std::filesystem::path& path, const std::vector<RunHistory>& runs);

}  // namespace topgan::training
