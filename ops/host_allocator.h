#pragma once

namespace topgan::ops {

// Makes the process keep freed memory for the next iteration, and hold its tensors in huge pages where Linux
// allows.
void tune_host_allocator();

}  // namespace topgan::ops
