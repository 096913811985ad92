# yaml-language-server: $schema=sweep.schema.json
# The Dense121GAN study: three pix2pix generators, cross-validated.
name: gan
store: runs  # a folder, or s3://bucket/prefix

# Remove a "#" and give the download as it is: a zip, a folder or s3://. A dataset with no path blocks
# only its own cells, and `foldsweep plan sweep.yaml` says where to get it.
datasets:
  bccd:               # data/BCCD Dataset with mask
  chest-xray:         # data/chest-x-ray-lungs-segmentation.zip
  cvc-clinicdb:       # data/CVC-ClinicDB
  busi:               # data/Dataset_BUSI.zip
  kvasir-seg:         # data/kvasir-seg.zip
  kvasir-sessile:     # data/kvasir-sessile.zip
  mvtec-bottle:       # data/mvtec-ad
  mvtec-cable:        # data/mvtec-ad
  mvtec-carpet:       # data/mvtec-ad
  mvtec-hazelnut:     # data/mvtec-ad
  mvtec-leather:      # data/mvtec-ad
  mvtec-metal-nut:    # data/mvtec-ad
  mvtec-pill:         # data/mvtec-ad
  mvtec-toothbrush:   # data/mvtec-ad
  mvtec-wood:         # data/mvtec-ad
  mvtec-zipper:       # data/mvtec-ad

grids:
  # 3 generators x 16 datasets x 5 folds = 240 trainings
  - workload: gan
    models: [dense121gan, unet, resnet]
    datasets:
      - bccd
      - chest-xray
      - cvc-clinicdb
      - busi
      - kvasir-seg
      - kvasir-sessile
      - mvtec-bottle
      - mvtec-cable
      - mvtec-carpet
      - mvtec-hazelnut
      - mvtec-leather
      - mvtec-metal-nut
      - mvtec-pill
      - mvtec-toothbrush
      - mvtec-wood
      - mvtec-zipper
    folds: 5
    params: {epochs: 50, image_size: 256}
    primary_metric: iou  # the paper's; fg_iou is reported beside it
