"""Both studies in full, in one queue, on a cluster.

    foldsweep push sweep.py                               # local datasets, weights and code to the bucket
    ray submit cluster.yaml sweep.py -- --doctor          # a few steps of each model on a worker
    ray submit cluster.yaml sweep.py                      # again: attach, resume, retry or extend
    ray submit cluster.yaml sweep.py -- --only model=unet,fold=0 --keep-head
    foldsweep report sweep.py                             # also status, logs, ui and stop, from anywhere

`ray submit` sends this file alone, so the whole sweep is here. Its keys are those of a sweep.yaml.
"""

from orchestrator import Grid, Sweep, launch

# Replace None with the download as it is: a zip or a folder, relative to this file, or s3://. A dataset
# with no path blocks only its own cells, and `foldsweep plan sweep.py` says where to get it.
MVTEC = None  # "data/mvtec-ad"
GAN_DATASETS = {
    "bccd": None,  # "data/BCCD Dataset with mask"
    "chest-xray": None,  # "data/chest-x-ray-lungs-segmentation.zip"
    "cvc-clinicdb": None,  # "data/CVC-ClinicDB"
    "busi": None,  # "data/Dataset_BUSI.zip"
    "kvasir-seg": None,  # "data/kvasir-seg.zip"
    "kvasir-sessile": None,  # "data/kvasir-sessile.zip"
    "mvtec-bottle": MVTEC,
    "mvtec-cable": MVTEC,
    "mvtec-carpet": MVTEC,
    "mvtec-hazelnut": MVTEC,
    "mvtec-leather": MVTEC,
    "mvtec-metal-nut": MVTEC,
    "mvtec-pill": MVTEC,
    "mvtec-toothbrush": MVTEC,
    "mvtec-wood": MVTEC,
    "mvtec-zipper": MVTEC,
}
UGI_DATASETS = {
    "ugi-self": None,  # "data/ugi-self"
    "edd2020": None,  # "data/EDD2020"
}

sweep = Sweep(
    name="papers",
    store="s3://YOUR_BUCKET/foldsweep",
    max_gpu_hours=None,  # a number stops the sweep cleanly once it has held GPUs for that long
    datasets=GAN_DATASETS | UGI_DATASETS,
    grids=[
        # 3 generators x 16 datasets x 5 folds = 240 trainings
        Grid(
            workload="gan",
            models=["dense121gan", "unet", "resnet"],
            datasets=list(GAN_DATASETS),
            folds=5,
            params={"epochs": 50, "image_size": 256},
            primary_metric="iou",  # the paper's; fg_iou is reported beside it
        ),
        # 17 models x 2 datasets x 3 seeds = 102 trainings, with 51 transfer and 17 profile cells
        Grid(
            workload="ugi",
            models="all",
            datasets=list(UGI_DATASETS),
            seeds=3,
            params={"epochs": 150, "image_size": 224},
            transfer={"ugi-self": ["edd2020"]},
            profile=True,
            primary_metric="iou",
        ),
    ],
)

if __name__ == "__main__":
    launch(sweep)
