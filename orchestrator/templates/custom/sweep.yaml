# yaml-language-server: $schema=sweep.schema.json
# A sweep of your own training function. This one classifies scikit-learn's small built-in datasets.
name: classifiers
store: runs
grids:
  - workload: classify:train      # the function `train` in classify.py, beside this file
    models: [linear, mlp]
    datasets: [digits, wine]      # give a name a path under `datasets:`, and it arrives as run.data
    folds: 3
    params: {epochs: 30, lr: 0.02}
    primary_metric: accuracy
