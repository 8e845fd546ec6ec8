// The report: one HTML file that needs no network. It links to the grids, and holds all else.
#pragma once

#include <filesystem>
#include <vector>

#include "job/report/history.h"

namespace topgan::job {

inline constexpr const char* kReportName = "report.html";

// Several runs share the charts. Throws io::WriteError.
void write_page(const std::filesystem::path& path, const std::vector<RunHistory>& runs);

}  // namespace topgan::job
