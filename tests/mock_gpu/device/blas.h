#pragma once

namespace topgan::mock {

// Whether cuBLAS or cuBLASLt was allowed to round this thread's last product to TF32.
inline thread_local bool last_product_allowed_tf32 = false;

}  // namespace topgan::mock
