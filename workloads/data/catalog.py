"""The datasets that foldsweep knows by name."""

from __future__ import annotations

from dataclasses import dataclass

from workloads.data.options import canonical

MVTEC_CATEGORIES = (
    "bottle", "cable", "capsule", "carpet", "grid", "hazelnut", "leather", "metal_nut",
    "pill", "screw", "tile", "toothbrush", "transistor", "wood", "zipper",
)  # fmt: skip

# The upper-endoscopy study's diseases, as they may be spelt in a folder's or a file's name.
UGI_CLASSES = {
    "EN": ("esophageal neoplasm", "oesophageal neoplasm"),
    "EV": ("esophageal varices", "oesophageal varices"),
    "GERD": ("gastroesophageal reflux disease",),
    "GN": ("gastric neoplasm",),
    "GP": ("gastric polyp",),
    "GU": ("gastric ulcer",),
    "GV": ("gastric varices",),
    "DU": ("duodenal ulcer",),
}


@dataclass(frozen=True)
class BuiltIn:
    layout: str | None  # None: any of the layouts for one's own data
    source: str
    terms: str

    def where_to_get(self) -> str:
        return f"Get it from {self.source}. Terms: {self.terms}."


_KVASIR_TERMS = "research and education only; cite Jha et al., MMM 2020"
_MVTEC = BuiltIn(
    "mvtec",
    "https://www.mvtec.com/company/research/datasets/mvtec-ad",
    "CC BY-NC-SA 4.0; cite Bergmann et al., CVPR 2019",
)
BUILT_IN = {
    "bccd": BuiltIn(
        "bccd",
        "Kaggle, jeetblahiri/bccd-dataset-with-mask",
        "its authors state MIT, but the BBBC041 images in it may be non-commercial; "
        "cite Depto et al., Tissue and Cell 2021",
    ),
    "chest-xray": BuiltIn(
        "chest-xray",
        "Kaggle, iamtapendu/chest-x-ray-lungs-segmentation or nikhilpandey360/chest-xray-masks-and-labels",
        "those of the US National Library of Medicine, and CC BY-NC-SA 4.0 for the Shenzhen masks; "
        "cite Jaeger et al. 2014, Candemir et al. 2014 and Stirenko et al. 2018",
    ),
    "cvc-clinicdb": BuiltIn(
        "cvc-clinicdb",
        "https://polyp.grand-challenge.org/CVCClinicDB/ or Kaggle, balraj98/cvcclinicdb",
        "research and education only; cite Bernal et al. 2015",
    ),
    "busi": BuiltIn(
        "busi",
        "https://scholar.cu.edu.eg/?q=afahmy/pages/dataset or Kaggle, "
        "aryashah2k/breast-ultrasound-images-dataset",
        "no licence is confirmed, so treat it as research only; cite Al-Dhabyani et al., Data in Brief 2020",
    ),
    "kvasir-seg": BuiltIn("kvasir", "https://datasets.simula.no/kvasir-seg/", _KVASIR_TERMS),
    "kvasir-sessile": BuiltIn("kvasir", "https://datasets.simula.no/kvasir-seg/", _KVASIR_TERMS),
    **{f"mvtec-{category.replace('_', '-')}": _MVTEC for category in MVTEC_CATEGORIES},
    "edd2020": BuiltIn(
        "edd2020",
        "https://edd2020.grand-challenge.org (the files are on IEEE DataPort)",
        "CC BY-NC-SA 4.0; cite Ali et al., arXiv 2003.03376",
    ),
    "ugi-self": BuiltIn(
        None,
        "the study's authors, who appear to offer it as UGIAD-Seg at "
        "https://github.com/allebasycin/dyssnet_msmtta; your own annotated images work too",
        "ask its authors",
    ),
}


def built_in_name(name: str) -> str | None:
    spelt = canonical(name).replace("_", "-")
    return spelt if spelt in BUILT_IN else None
