# yaml-language-server: $schema=sweep.schema.json
# The network in my_model.py against two baselines, on the same folds.
name: own-model
store: runs  # a folder, or s3://bucket/prefix

# Remove a "#" and give the download as it is: a zip, a folder or s3://. A dataset with no path blocks
# only its own cells, and `foldsweep plan sweep.yaml` says where to get it.
datasets:
  kvasir-seg:         # data/kvasir-seg.zip
  # Or your own images/ and masks/, with each patient kept in one fold. Add it to the grid too:
  # clinic: {path: data/clinic, groups: {pattern: '^(P\d+)_'}}

grids:
  - workload: ugi
    models:
      - {model: "my_model:build", name: mine, family: cnn, params: {lr: 0.001}}
      - unet
      - resnet-unet
    datasets: [kvasir-seg]
    folds: 5
    params: {epochs: 30, image_size: 224}
    profile: true  # size, FLOPs and latency
