"""Trains a small network with several weights of the R1 penalty, and plots their scores.

python plot_sweep.py PICTURES KIMG OUTPUT.png
"""

import sys

import pandas as pd
from matplotlib.figure import Figure

import topgan

pictures, kimg, output = sys.argv[1], float(sys.argv[2]), sys.argv[3]
figure = Figure()
axes = figure.subplots()
for gamma in (0.1, 1):
    # With auto_resume, running this again continues what was stopped, and skips what has finished.
    run = topgan.train(
        data=pictures,
        resolution=16,
        cbase=512,
        cmax=32,
        batch=16,
        gamma=gamma,
        kimg=kimg,
        tick=kimg / 4,
        metrics="fd_pixels_500",
        metrics_snap=1,
        auto_resume=True,
    )
    stats = pd.DataFrame(run.stats).dropna(subset="Metrics/fd_pixels_500")
    axes.plot(stats["Progress/kimg"], stats["Metrics/fd_pixels_500"], marker="o", label=f"gamma {gamma}")
axes.set(xlabel="kimg", ylabel="fd_pixels_500")
axes.legend()
figure.savefig(output)
