#pragma once

#include "job/folder/output_folder.h"
#include "job/monitors/grid.h"
#include "training/monitor.h"
#include "training/schedule.h"

namespace topgan::job {

// Draws the grids that the schedule asks for, and adds their diversity to each tick.
class GridMonitor final : public training::Monitor {
 public:
  // `listeners` are told of each picture. `has_earlier_logs` if those have an earlier run's first grids.
  GridMonitor(const Plan& plan, Grid grid, bool has_earlier_logs, OutputFolder& folder,
              const training::Monitors& listeners, Console& console);

  void on_start(const training::LoopContext& context) override;
  void add_measurements(training::TickReport& report) override;
  void on_tick(const training::LoopContext& context, const training::TickReport& report) override;
  void on_finish(const training::LoopContext& context) override { draw_fakes(context); }

  // For a folder that has been replaced or emptied.
  void restore_reals();

 private:
  void write_labels();
  void draw_fakes(const training::LoopContext& context);
  // Returns the grid's preview; nothing if a stop came first.
  std::optional<io::Image> write(const std::string& file_name, std::optional<io::Image> image);
  void announce(const training::LoopContext& context, const char* name,
                const std::optional<io::Image>& preview) const;

  Grid grid_;
  training::Schedule schedule_;
  bool has_first_grids_;
  bool has_earlier_logs_;
  OutputFolder& folder_;
  const training::Monitors& listeners_;
  Console& console_;
  int64_t drawn_images_;
};

}  // namespace topgan::job
