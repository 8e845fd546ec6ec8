#include "launch/cluster.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <regex>

#include "base/machine.h"
#include "base/user_error.h"
#include "launch/slurm_task.h"

namespace topgan::launch {
namespace {

constexpr int kLastPort = 65535;

// The variables that one starter sets.
struct Variables {
  const Environment& environment;
  std::string starter;

  bool has(const char* name) const { return environment(name).has_value(); }

  std::string text(const char* name) const {
    if (auto value = environment(name)) return *std::move(value);
    throw UserError("This process seems to have been started by ", starter, ", but ", name,
                    " is not set. Set it, or unset the others of its kind.");
  }

  [[noreturn]] void refuse(const char* name, const std::string& expected) const {
    throw UserError(name, " is \"", text(name), "\", but ", starter, " sets it to ", expected, '.');
  }

  int number(const char* name, int least, int most = std::numeric_limits<int>::max()) const {
    const std::optional<int> value = parse_number<int>(text(name));
    if (!value || *value < least || *value > most) {
      refuse(name, concat("a whole number from ", least, " to ", most));
    }
    return *value;
  }
};

// Launchers other than torchrun often leave LOCAL_WORLD_SIZE out.
void read_local_place(const Variables& variables, ClusterSeat& seat) {
  const bool is_told = variables.has("LOCAL_WORLD_SIZE");
  const int most = is_told ? variables.number("LOCAL_WORLD_SIZE", 1, seat.size) : seat.size;
  seat.local_rank = variables.number("LOCAL_RANK", 0, most - 1);
  if (is_told || seat.host == "localhost" || seat.host == "127.0.0.1") {
    seat.local_size = most;
    seat.one_machine = most == seat.size;
  } else {
    // Enough to choose a GPU, and so few threads that the whole job could be on this machine.
    seat.local_size = seat.local_rank + 1;
    seat.cores = std::max(usable_cores() / seat.size, 1);
  }
}

ClusterSeat torchrun_seat(const Variables& variables) {
  ClusterSeat seat{.starter = variables.starter};
  seat.size = variables.number("WORLD_SIZE", 1);
  seat.rank = variables.number("RANK", 0, seat.size - 1);
  if (variables.has("TORCHELASTIC_RESTART_COUNT"))
    seat.restarts = variables.number("TORCHELASTIC_RESTART_COUNT", 0);
  // The file lies in a temporary folder of this launch, with a subfolder per attempt.
  if (variables.has("TORCHELASTIC_ERROR_FILE")) {
    const std::string error_file = variables.text("TORCHELASTIC_ERROR_FILE");
    seat.launch_id = error_file.substr(0, error_file.rfind("/attempt_"));
  }
  seat.host = variables.text("MASTER_ADDR");
  seat.port = variables.number("MASTER_PORT", 1, kLastPort);
  seat.starter_serves_port = variables.environment("TORCHELASTIC_USE_AGENT_STORE") == "True";
  read_local_place(variables, seat);
  return seat;
}

// "rack[1-2]-n[07,09],m7" starts with rack1-n07.
std::string first_node(const Variables& variables) {
  const std::string firsts =
      std::regex_replace(variables.text("SLURM_STEP_NODELIST"), std::regex(R"(\[(\d+)[-,\d]*\])"), "$1");
  std::string node = firsts.substr(0, firsts.find(','));
  if (node.empty() || node.find_first_of("[]") != std::string::npos) {
    variables.refuse("SLURM_STEP_NODELIST", "a list such as n[01-04],m7");
  }
  return node;
}

// "2(x3),1" is two tasks on each of three nodes, and one on a fourth.
int tasks_on_this_node(const Variables& variables) {
  const std::string list = variables.text("SLURM_STEP_TASKS_PER_NODE");
  const std::regex run(R"((\d{1,6})(?:\(x(\d{1,6})\))?(?:,|$))");
  int node = variables.number("SLURM_NODEID", 0);
  for (std::sregex_iterator match(list.begin(), list.end(), run, std::regex_constants::match_continuous), end;
       match != end; ++match) {
    node -= (*match)[2].matched ? std::stoi(match->str(2)) : 1;
    if (node < 0) return std::stoi(match->str(1));
  }
  variables.refuse("SLURM_STEP_TASKS_PER_NODE", "a list such as 2(x3),1 with a count for every node");
}

// Below the ports that Linux hands out itself, and apart for jobs and steps that may share a node.
int port_of_step(const Variables& variables) {
  const int64_t job = variables.number("SLURM_JOB_ID", 0);
  return static_cast<int>(20000 + (job * 17 + variables.number("SLURM_STEP_ID", 0)) % 9000);
}

// SLURM_PTY_PORT alone does not tell, because the steps that such a shell starts inherit it.
bool has_only_inherited_the_step(const Variables& variables) {
  if (!variables.has("SLURM_TASK_PID") || variables.environment("SLURM_PROCID") != "0") return false;
  const pid_t task = variables.number("SLURM_TASK_PID", 1);
  return is_batch_script(task) || (variables.has("SLURM_PTY_PORT") && was_typed_in_task(task));
}

std::optional<ClusterSeat> srun_seat(const Variables& variables) {
  ClusterSeat seat{.starter = variables.starter};
  seat.size = variables.number("SLURM_STEP_NUM_TASKS", 1);
  if (seat.size == 1 || has_only_inherited_the_step(variables)) return std::nullopt;
  seat.rank = variables.number("SLURM_PROCID", 0, seat.size - 1);
  seat.local_size = tasks_on_this_node(variables);
  seat.one_machine = seat.local_size == seat.size;
  seat.local_rank = variables.number("SLURM_LOCALID", 0, seat.local_size - 1);
  if (variables.has("SLURM_CPUS_PER_TASK")) seat.cores = variables.number("SLURM_CPUS_PER_TASK", 1);
  seat.host = variables.has("MASTER_ADDR") ? variables.text("MASTER_ADDR") : first_node(variables);
  seat.port =
      variables.has("MASTER_PORT") ? variables.number("MASTER_PORT", 1, kLastPort) : port_of_step(variables);
  return seat;
}

}  // namespace

std::optional<ClusterSeat> find_cluster_seat(const Environment& environment) {
  // torchrun comes first, because srun often starts it.
  if (environment("LOCAL_RANK") && environment("WORLD_SIZE")) {
    return torchrun_seat({environment, environment("LOCAL_WORLD_SIZE") ? "torchrun" : "another launcher"});
  }
  // SLURM_PROCID and SLURM_NTASKS would not do: every batch script has those.
  if (environment("SLURM_STEP_NUM_TASKS")) return srun_seat({environment, "srun"});
  if (environment("RANK") && environment("MASTER_ADDR") && environment("WORLD_SIZE").value_or("1") != "1") {
    throw UserError(
        "RANK, WORLD_SIZE and MASTER_ADDR make this process one of several, but LOCAL_RANK is not set. ",
        "Set it to the process's number on its machine, or unset RANK to run alone.");
  }
  return std::nullopt;
}

std::optional<ClusterSeat> find_cluster_seat() {
  return find_cluster_seat([](const char* name) -> std::optional<std::string> {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
  });
}

}  // namespace topgan::launch
