// Trains a tiny network on the demo set for some seconds, on two processes, and saves three of its pictures.
#include <topgan/topgan.h>

#include <iostream>

int main() try {
  topgan::enable_workers();

  const topgan::TrainingRun run = topgan::train(
      {{"outdir", "runs"}, {"gpus", "2"}, {"cmax", "16"}, {"kimg", "0.1"}, {"auto-resume", "true"}});
  if (run.status != 0) return run.status;

  const topgan::Model model(run.snapshot);
  topgan::Sampling sampling;
  sampling.truncation = 0.7;
  int number = 0;
  for (const topgan::Picture& picture : model.generate({0, 1, 2}, sampling)) {
    topgan::write_png("picture" + std::to_string(number++) + ".png", picture);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
