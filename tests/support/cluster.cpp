#include "tests/support/cluster.h"

#include <arpa/inet.h>

#include <array>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "base/text.h"

namespace topgan::testing {
namespace {

namespace fs = std::filesystem;

std::string python_packages() { return fs::path(TOPGAN_TORCH_ROOT).parent_path(); }

// The kernel prints an address as 32-bit words in hexadecimal, then a colon and the port.
std::string readable_address(const std::string& printed) {
  const size_t count = printed.find(':') / 8;
  std::array<uint32_t, 4> words{};
  for (size_t word = 0; word < count; ++word)
    words.at(word) = std::stoul(printed.substr(word * 8, 8), nullptr, 16);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(count == 1 ? AF_INET : AF_INET6, words.data(), text.data(), text.size());
}

}  // namespace

bool has_torchrun() {
  const std::string finds_extension =
      "import importlib.machinery as m, sys; sys.exit(not m.PathFinder.find_spec('_C', "
      "sys.argv[1:]).has_location)";
  return run({{"python3", "-c", finds_extension, TOPGAN_TORCH_ROOT}}).status == 0;
}

Command under_torchrun(const Command& command, const TorchrunNode& node) {
  Command torchrun = command;
  torchrun.arguments.insert(
      torchrun.arguments.begin(),
      {"python3", "-m", "torch.distributed.run", fmt::format("--nnodes={}", node.nodes),
       fmt::format("--node-rank={}", node.node), fmt::format("--nproc-per-node={}", node.processes),
       fmt::format("--max-restarts={}", node.max_restarts), "--master-addr=127.0.0.1",
       fmt::format("--master-port={}", node.port), "--no-python"});
  torchrun.environment.insert({{"PYTHONPATH", python_packages()}, {"GLOO_SOCKET_IFNAME", "lo"}});
  return torchrun;
}

Command under_srun(Command command, const SrunTask& task) {
  command.environment.insert({
      {"SLURM_JOB_ID", "4711"},
      {"SLURM_STEP_ID", "0"},
      {"SLURM_STEP_NODELIST", task.nodes == 1 ? "127.0.0.1" : fmt::format("127.0.0.[1-{}]", task.nodes)},
      {"SLURM_STEP_NUM_TASKS", fmt::to_string(task.nodes * task.tasks_per_node)},
      {"SLURM_STEP_TASKS_PER_NODE", fmt::format("{}(x{})", task.tasks_per_node, task.nodes)},
      {"SLURM_PROCID", fmt::to_string(task.rank)},
      {"SLURM_NODEID", fmt::to_string(task.rank / task.tasks_per_node)},
      {"SLURM_LOCALID", fmt::to_string(task.rank % task.tasks_per_node)},
      {"MASTER_PORT", fmt::to_string(task.port)},
      {"GLOO_SOCKET_IFNAME", "lo"},
  });
  return command;
}

std::vector<std::string> listening_addresses(pid_t id) {
  const fs::path process = fmt::format("/proc/{}", id);
  std::set<std::string> open_files;
  std::error_code closed_meanwhile;
  for (const auto& entry : fs::directory_iterator(process / "fd")) {
    open_files.insert(fs::read_symlink(entry, closed_meanwhile));
  }
  std::vector<std::string> addresses;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::ifstream rows(process / table);
    for (std::string row; std::getline(rows, row);) {
      std::istringstream cells(row);
      const std::vector<std::string> cell{std::istream_iterator<std::string>(cells), {}};
      const bool listens = cell.at(3) == "0A";
      if (listens && open_files.contains(fmt::format("socket:[{}]", cell.at(9)))) {
        addresses.push_back(readable_address(cell[1]));
      }
    }
  }
  return addresses;
}

}  // namespace topgan::testing
