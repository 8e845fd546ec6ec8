#include "launch/watchdog.h"

#include <unistd.h>

#include <future>

#include "base/text.h"
#include "launch/worker.h"

namespace topgan::launch {
namespace {

constexpr std::chrono::milliseconds kBeatInterval{200};
constexpr const char* kStatusKey = "exit-status";

std::string name_key(int rank) { return concat("name/", rank); }

int64_t number_in(const std::vector<uint8_t>& value) {
  return std::stoll(std::string(value.begin(), value.end()));
}

}  // namespace

Watchdog::Watchdog(Meeting& meeting, const ClusterSeat& seat, const Membership& member, Report report)
    : meeting_(meeting),
      store_(meeting.open_store()),
      member_(member),
      starter_serves_store_(seat.starter_serves_port),
      report_(std::move(report)),
      names_(member.size),
      silences_(member.size) {
  for (int rank = 0; rank < member.size; ++rank) keys_.push_back(concat("pulse/", rank));
  keys_.emplace_back(kStatusKey);
  // A read waits for a key that is missing. Nobody else is here before rank 0 has welcomed them.
  if (member.rank == 0) store_->multiSet(keys_, std::vector<std::vector<uint8_t>>(keys_.size(), {'0'}));
  store_->set(name_key(member.rank), member.name());
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Watchdog::end_job(const Ending& ending) {
  {
    const std::scoped_lock lock(mutex_);
    own_ending_ = ending;
  }
  while (true) pause();
}

std::optional<Ending> Watchdog::own_ending() {
  const std::scoped_lock lock(mutex_);
  return own_ending_;
}

template <class Call>
auto Watchdog::ask_store(const Call& call) {
  auto answer = std::async(std::launch::async, call);
  Silence silence;
  while (answer.wait_for(kBeatInterval) != std::future_status::ready) {
    if (silence.observe(0) > member_.timeout) leave_without_store();
  }
  try {
    return answer.get();
  } catch (const std::exception&) {
    leave_without_store();
  }
}

void Watchdog::watch(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const News news = ask_store([this] { return exchange_news(); });
    if (news.exit_status) leave(*news.exit_status);
    if (const auto ending = find_ending(news.pulses)) announce(*ending);
    std::this_thread::sleep_for(kBeatInterval);
  }
}

Watchdog::News Watchdog::exchange_news() {
  store_->add(keys_[member_.rank], 1);
  const std::vector<std::vector<uint8_t>> values = store_->multiGet(keys_);
  News news;
  if (const int64_t status = number_in(values.back()); status != 0) news.exit_status = status;
  for (int rank = 0; rank < member_.size; ++rank) {
    news.pulses.push_back(number_in(values[rank]));
    const bool has_joined = news.pulses[rank] > 0;
    if (has_joined && names_[rank].empty()) names_[rank] = store_->get_to_str(name_key(rank));
    if (!has_joined && member_.rank == 0) meeting_.welcome(rank);
  }
  return news;
}

std::optional<Ending> Watchdog::find_ending(const std::vector<int64_t>& pulses) {
  std::optional<Ending> own = own_ending();
  if (own && own->kind != Ending::Kind::kConnectionLost) return own;

  const Seconds unexplained = unexplained_.observe(own ? 0 : pulses[member_.rank]);
  const bool must_explain = unexplained > kTimeToFindTheCause;
  for (int rank = 0; rank < member_.size; ++rank) {
    const Seconds silence = silences_[rank].observe(pulses[rank]);
    if (own && silence > std::min(member_.timeout, kTimeToFindTheCause / 2)) {
      return failure(name_of(rank), "has died, or its machine can't be reached.");
    }
    if (silence > member_.timeout) return ending_by_silence(name_of(rank), pulses[rank] > 0, member_.timeout);
  }
  return must_explain ? own : std::nullopt;
}

std::string Watchdog::name_of(int rank) {
  return names_[rank].empty() ? concat("process ", rank) : names_[rank];
}

void Watchdog::announce(const Ending& ending) {
  if (ask_store([this] { return store_->add("announcers", 1); }) == 1) {
    report_(ending.message);
    {
      const std::scoped_lock lock(mutex_);
      own_ending_ = Ending{.status = ending.status};  // Nothing more is to be said, even if the store goes.
    }
    ask_store([&] { store_->set(kStatusKey, std::to_string(ending.status)); });
    leave(ending.status);
  }
  // Leaving before the first has spoken could make torchrun or srun silence it.
  for (Silence waited; waited.observe(0) < kTimeToFindTheCause; std::this_thread::sleep_for(kBeatInterval)) {
    if (const auto status = ask_store([this] { return exchange_news(); }).exit_status) leave(*status);
  }
  leave(ending.status);
}

void Watchdog::leave(int status) {
  {
    const std::scoped_lock lock(mutex_);
    own_ending_ = Ending{.status = status};
  }
  const auto count_leavers = [this](int added) {
    return ask_store([&] { return store_->add("leavers", added); });
  };
  count_leavers(1);
  // The store goes with rank 0, so that stays until the living have read the news.
  if (member_.rank == 0 && !starter_serves_store_) {
    for (Silence waited; count_leavers(0) < member_.size && waited.observe(0) < kTimeToFindTheCause / 2;) {
      std::this_thread::sleep_for(kBeatInterval);
    }
  }
  exit_at_once(status);
}

// Without the store nobody can claim to be the first, so the lowest rank that is likely to live speaks.
void Watchdog::leave_without_store() {
  const std::optional<Ending> own = own_ending();
  if (own && own->kind != Ending::Kind::kConnectionLost) {
    if (!own->message.empty()) report_(own->message);
    exit_at_once(own->status);
  }
  if (member_.rank <= 1) {
    report_(failure(starter_serves_store_ ? "the torchrun that serves the rendezvous" : name_of(0),
                    "has died or frozen, or its machine can't be reached.")
                .message);
  }
  exit_at_once(Ending::kFailureStatus);
}

}  // namespace topgan::launch
