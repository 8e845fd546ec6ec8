#include "networks/checkpoint/pickle/pickled_model.h"
#include "tests/fuzz/target.h"

void feed(std::string_view input) { topgan::networks::parse_pickled_model(input, "input"); }
