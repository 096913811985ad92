# yaml-language-server: $schema=sweep.schema.json
# What Dense121GAN owes to its skip connections and to its frozen encoder.
name: ablation
store: runs  # a folder, or s3://bucket/prefix

# Remove a "#" and give the download as it is: a zip, a folder or s3://. A dataset with no path blocks
# only its own cells, and `foldsweep plan sweep.yaml` says where to get it.
datasets:
  kvasir-seg:         # data/kvasir-seg.zip

grids:
  # 3 x 2 variants x 5 folds = 30 trainings
  - workload: gan
    models: [dense121gan]
    datasets: [kvasir-seg]
    folds: 5
    params: {epochs: 50, image_size: 256}
    vary:
      skips: [0, 2, 4]  # how many are kept, deepest first; the paper has 4
      unfreeze_last_block: [false, true]
