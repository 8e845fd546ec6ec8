#pragma once

#include <string_view>

namespace topgan::job {

// web/page.html with its style and scripts in place, as the build embeds it.
std::string_view page_text();

}  // namespace topgan::job
