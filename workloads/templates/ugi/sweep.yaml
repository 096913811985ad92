# yaml-language-server: $schema=sweep.schema.json
# The upper-endoscopy study: CNNs, transformers and Mamba models.
name: ugi
store: runs  # a folder, or s3://bucket/prefix

# Remove a "#" and give the download as it is: a zip, a folder or s3://. A dataset with no path blocks
# only its own cells, and `foldsweep plan sweep.yaml` says where to get it.
datasets:
  ugi-self:           # data/ugi-self
  edd2020:            # data/EDD2020

grids:
  # 17 models x 2 datasets x 3 seeds = 102 trainings, with 51 transfer and 17 profile cells
  - workload: ugi
    models: all
    datasets: [ugi-self, edd2020]
    seeds: 3
    params: {epochs: 150, image_size: 224}
    transfer: {ugi-self: [edd2020]}
    profile: true
    primary_metric: iou  # the paper's, which counts background; fg_iou is reported beside it
