// The main function of both programs. `topgan` has the commands without tensors, so it starts without loading
// LibTorch. `topgan-torch` has the others. Either runs the command that it is named after, or else the one in
// its first argument.
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "base/message.h"
#include "base/runtime_variables.h"
#include "tools/cli/command.h"

namespace topgan::tools {

// Each is null in the program that does not have it.
[[gnu::weak]] Command apply_factor_command(), blend_models_command(), calc_metrics_command(),
    closed_form_factorization_command(), convert_command(), dataset_tool_command(), explore_command(),
    export_weights_command(), fetch_pretrained_command(), generate_command(), projector_command(),
    report_command(), style_mixing_command(), train_command();

namespace {

struct Entry {
  std::string_view name;
  Command (*make)();
  std::string_view summary;
};

constexpr auto kCommands = std::to_array<Entry>({
    {"apply_factor", apply_factor_command, "Shows seeds moved along the directions of a factor file."},
    {"blend_models", blend_models_command,
     "Joins the coarse layers of one model to the fine layers of another."},
    {"calc_metrics", calc_metrics_command, "Scores a model, or a folder of pictures, against real pictures."},
    {"closed_form_factorization", closed_form_factorization_command,
     "Finds the latent directions that change a model's pictures most."},
    {"convert", convert_command,
     "Turns a pickle into a snapshot, keeps only a model's generator, or shows what a file contains."},
    {"dataset_tool", dataset_tool_command,
     "Packs pictures into a data set of one size, which the Python trainer reads too."},
#ifdef TOPGAN_WITH_EXPLORE
    {"explore", explore_command,
     "Serves a page on which to choose seeds, edit them and join them into a path."},
#endif
    {"export", nullptr, "Writes a model as ONNX, as a pickle or for rosinality's code. It needs Python."},
    {"export_weights", export_weights_command, "Writes a model for rosinality/stylegan2-pytorch."},
    {"fetch_pretrained", fetch_pretrained_command,
     "Downloads NVIDIA's published models and detectors, and checks that each one runs."},
    {"generate", generate_command, "Makes pictures and videos from seeds or latents."},
    {"projector", projector_command, "Finds the latent whose picture is most like a given one."},
    {"report", report_command,
     "Shows a run or compares several, as a page or a table. Name their folders, or their --outdir."},
    {"style_mixing", style_mixing_command, "Makes a grid of seeds that take some layers from other seeds."},
    {"train", train_command, "Trains StyleGAN2-ADA, with top-k if asked. Without flags, runs a demo."},
});

using Words = std::vector<std::string>;

std::string usage() {
  std::string text =
      "Usage:\n  topgan COMMAND [FLAGS]\n  topgan COMMAND --help\n  topgan --version\n\nCommands:\n";
  for (const Entry& entry : kCommands) {
    const std::string_view first_sentence = entry.summary.substr(0, entry.summary.find('.') + 1);
    text += fmt::format("  {:<26} {}\n", entry.name, first_sentence);
  }
  return text + "\nExample:\n  topgan train --data=photos --gpus=2 --auto-resume\n";
}

const Entry* find_command(std::string name) {
  std::ranges::replace(name, '-', '_');
  const auto* entry = std::ranges::find(kCommands, name, &Entry::name);
  return entry != kCommands.end() ? entry : nullptr;
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The process stays the same, so signals and the exit status are the command's own.
[[noreturn]] void execute(const std::string& program, Words words, std::string_view advice) {
  execvp(program.c_str(), pointers_to(words).data());
  const int error = errno;
  throw UserError("Cannot start {}: {}. {}", program, std::strerror(error), advice);
}

// The first word is the name that the command gives itself in messages. See base/invocation.h.
int start(const Entry& entry, Words words) {
  if (entry.make != nullptr) {
    program_invocation_name = strdup(words[0].c_str());
    Command command = entry.make();
    command.name = entry.name;
    command.summary = entry.summary;
    prctl(PR_SET_NAME, command.name.c_str());  // For ps and top.
    return run_command(command, static_cast<int>(words.size()), pointers_to(words).data());
  }
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  const std::filesystem::path folder = self.parent_path().parent_path() / TOPGAN_PRIVATE_FOLDER;
  if (entry.name != "export") {
    set_runtime_variables();
    execute(folder / "topgan-torch", words,
            "Move the whole installation, or link to bin/topgan. A copy of only that file does not work.");
  }
  setenv("TOPGAN_PROGRAM", self.c_str(), 1);
  words[0] = "export";
  // The package's folder replaces the current one in Python's search path.
  words.insert(
      words.begin(),
      {"python3", "-Bc",
       "import sys; sys.path[0] = sys.argv.pop(1); from topgan.__main__ import main; sys.exit(main())",
       folder / "python"});
  execute("python3", words, "export needs Python 3.10 or later on the PATH.");
}

int dispatch(Words words) {
  if (const Entry* entry = find_command(words[0].substr(words[0].find_last_of("/ ") + 1)))
    return start(*entry, words);
  if (words.size() > 2 && words[1] == "help") words = {words[0], words[2], "--help"};
  if (words.size() == 1 || words[1] == "help" || words[1] == "--help" || words[1] == "-h") {
    std::cout << usage();
    return 0;
  }
  if (words[1] == "--version") words = {words[0], "train", "--version"};
  const Entry* entry = find_command(words[1]);
  if (entry == nullptr) throw UserError("topgan has no command \"{}\".\n\n{}", words[1], usage());
  words[1] = fmt::format("{} {}", words[0], entry->name);
  return start(*entry, {words.begin() + 1, words.end()});
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) try {
  return topgan::tools::dispatch({argv, argv + argc});
} catch (const topgan::Error& error) {
  topgan::print_message(topgan::error_message(error.what()));
  return topgan::Error::kExitStatus;
}
