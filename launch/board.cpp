#include "launch/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <sstream>

#include "base/user_error.h"
#include "launch/system_call.h"

namespace topgan::launch {
namespace {

constexpr const char* kVariable = "TOPGAN_WORKER";

int memory_file(const char* name) { return checked(memfd_create(name, MFD_CLOEXEC), "memfd_create"); }

}  // namespace

void Slot::post(const Ending& ending) {
  kind_ = ending.kind;
  status_ = ending.status;
  ending.message.copy(message_.data(), message_.size() - 1);
  has_ending_ = true;
}

std::optional<Ending> Slot::ending() const {
  if (!has_ending_) return std::nullopt;
  return Ending{kind_, status_, message_.data()};
}

Board::Board(const std::vector<Membership>& members, const std::string& payload)
    : file_(memory_file("topgan-board")), store_file_(memory_file("topgan-store")) {
  const size_t slot_bytes = members.size() * sizeof(Slot);
  checked(ftruncate(file_, static_cast<off_t>(slot_bytes + payload.size())), "ftruncate");
  map(members.size());
  for (const Membership& member : members) std::construct_at(&slots_[member.rank])->member = member;
  payload.copy(memory_.data() + slot_bytes, payload.size());
}

Board::Board(const Invitation& invitation) : file_(invitation.file), store_file_(invitation.store_file) {
  for (const int file : files()) checked(fcntl(file, F_SETFD, FD_CLOEXEC), "fcntl");
  map(invitation.size);
}

Board::~Board() {
  munmap(memory_.data(), memory_.size());
  for (const int file : files()) close(file);
}

void Board::map(size_t slot_count) {
  const size_t bytes = checked(lseek(file_, 0, SEEK_END), "lseek");
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  checked(address == MAP_FAILED ? -1 : 0, "mmap");
  memory_ = {static_cast<char*>(address), bytes};
  slots_ = {static_cast<Slot*>(address), slot_count};
}

std::string Board::invitation(int rank) const {
  return concat(kVariable, '=', rank, ' ', slots_.size(), ' ', file_, ' ', store_file_);
}

std::optional<Board::Invitation> Board::take_invitation() {
  const char* text = std::getenv(kVariable);
  if (text == nullptr) return std::nullopt;
  Invitation invitation{};
  if (!(std::istringstream(text) >> invitation.rank >> invitation.size >> invitation.file >>
        invitation.store_file)) {
    throw UserError(kVariable, " is for the launcher to set. Unset it.");
  }
  unsetenv(kVariable);
  return invitation;
}

std::string Board::payload() const {
  const std::span<char> bytes = memory_.subspan(slots_.size_bytes());
  return {bytes.begin(), bytes.end()};
}

std::string Board::store_path() const { return concat("/proc/self/fd/", store_file_); }

}  // namespace topgan::launch
