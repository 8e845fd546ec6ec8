#include "tests/mock_gpu/device/cards.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <vector>

#include "tests/mock_gpu/device/report.h"

namespace topgan::mock {
namespace {

constexpr int kNoContext = -1;
std::atomic<int> context = kNoContext;

// Up to the first entry that is no number.
std::vector<int64_t> numbers_in(const char* list) {
  std::vector<int64_t> numbers;
  std::istringstream entries(list != nullptr ? list : "");
  for (int64_t number = 0; entries >> number; entries.ignore(1)) numbers.push_back(number);
  return numbers;
}

int64_t setting_of_card(const char* name, int64_t otherwise, size_t card) {
  const std::vector<int64_t> values = numbers_in(std::getenv(text("MOCKGPU_", name).c_str()));
  return values.empty() ? otherwise : values[std::min(card, values.size() - 1)];
}

// As CUDA does, it stops at the first card that does not exist.
std::vector<int64_t> visible_cards() {
  const int64_t count = setting_of_card("COUNT", 2, 0);
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<int64_t> cards = numbers_in(chosen);
  for (int card = 0; chosen == nullptr && card < count; ++card) cards.push_back(card);
  cards.erase(std::ranges::find_if(cards, [&](int64_t card) { return card < 0 || card >= count; }),
              cards.end());
  return cards;
}

}  // namespace

int device_count() { return static_cast<int>(visible_cards().size()); }

int card_of(int device) { return device < device_count() ? static_cast<int>(visible_cards()[device]) : 0; }

int64_t setting(const char* name, int64_t otherwise, int device) {
  return setting_of_card(name, otherwise, card_of(device));
}

void open_context() {
  int open = kNoContext;
  if (context.compare_exchange_strong(open, current_device))
    return summarise_at_exit(card_of(current_device));
  if (open != current_device)
    violation(text("a process on device ", open, " opens a context on device ", current_device));
}

bool has_context(int device) { return context == device; }

int compute_capability(int device) { return static_cast<int>(setting("SM", MOCKGPU_DEFAULT_SM, device)); }

size_t total_memory(int device) { return setting("MIB", 81000, device) << 20; }

}  // namespace topgan::mock
