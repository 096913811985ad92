import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.aggregate.output.text import frame_csv
from orchestrator.aggregate.reading.runs import read_results
from orchestrator.aggregate.results import results_frame
from orchestrator.contract import BadInput
from tests.orchestrator.aggregate.constructed import outcome

CLEAN = "model,dataset,fold,iou\nunet,skin,0,0.5\nunet,skin,1,0.625\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "runs.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_results(path, ["ugi"])

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffMODEL;Dataset;Fold;IoU\r\n\r\nunet;skin;0;0,5\r\n;;;\r\nunet;skin;1;0,625\r\n",
        "sep=;\nMy results, May\n\nmodel;dataset;fold;iou;;\nunet;skin;0,0;,5;;\nunet;skin;1,0;6,25E-01;;",
        'model,dataset,fold,iou\nunet,skin,0,"0,5"\nunet,skin,1,"0,625"\n',
        "model\tdataset\tfold\tIoU (%)\nunet\tskin\tFold 0\t50\nunet\tskin\tfold1\t62.5\n",
        ' model , dataset , fold , iou \r unet , "skin", 0, 50%\runet,skin,1,62.5 %\r',
        ",iou,fold,dataset,model\n0,0.5,0,skin,unet\n,iou,fold,dataset,model\n1,0.625,1,skin,unet\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, saved):
    pd.testing.assert_frame_equal(read(saved).runs, read(CLEAN).runs)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN + "unet,skin,1,0.7\n", "line 4: this duplicates the run on line 3"),
        (CLEAN + "UNet,skin,2,0.7\n", "also spelt 'unet'"),
        (CLEAN + "unet,skin,2,0,7\n", "line 4.*decimal commas"),
        (CLEAN + "unet,skin\n", "line 4: the header has 4 cells"),
        (CLEAN + "unet,skin,2,oops\n", "line 4: iou is 'oops'"),
        (CLEAN + "unet,skin,mean,0.56\n", "line 4: the fold is 'mean'"),
        (CLEAN + ",skin,2,0.7\n", "line 4: the model is empty"),
        ("model,dataset,fold,iou\na,d,1,0.5\na,d,,0.5\n", "line 3: the fold is empty"),
        (CLEAN + 'unet,skin,2,"1,234"\n', "thousands or decimals"),
        ("model;dataset;fold;x\na;d;0;0,5\na;d;1;1.234\n", "thousands or decimals"),
        ("model,family,dataset,seed,x\na,f,d,0,1\na,g,d,1,1\n", "two families"),
        ("model,dataset,iou\na,d,0.5\n", "neither a 'fold' nor a 'seed'"),
        ("model,dataset,seed,iou\na,d,0,0.5 ± 0.1\n", "no column of numbers"),
        ("model,dataset,seed,iou,IoU\n", "two columns named 'iou'"),
        ("name,dataset,seed,iou\n", "no header with both 'model' and 'dataset'"),
        ("model,dataset,seed,iou\n", "no runs"),
        ("", "is empty"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, saved, cause):
    with pytest.raises(BadInput, match=cause):
        read(saved)


def test_the_file_s_decimal_mark_settles_three_decimals(read):
    found = read("model;dataset;seed;x;y\na;d;0;1,234;1.234,5\na;d;1;#N/A;1\u202f000\n").runs
    assert found[["x", "y"]].fillna(-1).to_numpy().tolist() == [[1.234, 1234.5], [-1, 1000]]


def test_names_are_not_taken_for_numbers_or_blanks(read):
    found = read("workload,model,dataset,seed,x,notes\nUGI,NA,007,0,1,fine\n")
    assert found.runs.iloc[0, :6].tolist() == ["ugi", "NA", "", "", "007", "007"]
    assert found.remark == "Ignored, as not numbers: notes."


def test_a_run_that_other_models_have_is_missing_but_other_seeds_are_not(read):
    rows = [
        f"{model},d,{seed},1" for model, seeds in (("a", "012"), ("b", "02"), ("c", "789")) for seed in seeds
    ]
    planned = read("\n".join(["model,dataset,seed,x", *rows])).planned
    assert planned[planned["state"] != "done"][["model", "seed"]].to_numpy().tolist() == [["b", 1]]


@given(
    name=st.text("=+-@'\",;\n<b>_ a1é", min_size=1, max_size=8).filter(lambda name: name == name.strip()),
    value=st.floats(allow_nan=False),
)
def test_our_own_results_read_back_exactly(read, name, value):
    frame = results_frame([outcome(name, {"x": value}, variant=name, dataset=name)])
    pd.testing.assert_frame_equal(read(frame_csv(frame)).runs, frame, check_exact=True)
