"""A plain-function workload. foldsweep calls `train` once for each cell of sweep.yaml."""

import torch
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import StratifiedKFold
from torch import nn

from orchestrator import Cell, Run

DATASETS = {"digits": load_digits, "wine": load_wine}


def build(name: str, features: int, classes: int) -> nn.Module:
    if name == "linear":
        return nn.Linear(features, classes)
    return nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, classes))


def train(cell: Cell, run: Run) -> dict[str, float]:
    features, labels = DATASETS[cell.dataset](return_X_y=True)
    # The split ignores the model and the seed, so that every model meets the same folds.
    folds = StratifiedKFold(cell.folds or 5, shuffle=True, random_state=0).split(features, labels)
    seen, held_out = list(folds)[cell.fold]
    features = (features - features[seen].mean(0)) / (features[seen].std(0) + 1)
    x, y = (
        torch.tensor(features, dtype=torch.float32, device=run.device),
        torch.tensor(labels, device=run.device),
    )

    model = build(cell.model, x.shape[1], len(set(labels))).to(run.device)
    optimiser = torch.optim.Adam(model.parameters(), cell.params["lr"])
    first_epoch = 0
    if state := run.restore():  # after the model is built, since this also restores the random generators
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        first_epoch = state["epoch"]

    for epoch in range(first_epoch + 1, cell.params["epochs"] + 1):
        for batch in torch.tensor(seen)[torch.randperm(len(seen))].split(128):
            loss = nn.functional.cross_entropy(model(x[batch]), y[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        run.log(epoch, {"loss": loss.item()})
        run.checkpoint({"epoch": epoch, "model": model.state_dict(), "optimiser": optimiser.state_dict()})

    torch.save(model.state_dict(), run.artifacts / "weights.pt")
    return {"accuracy": (model(x[held_out]).argmax(1) == y[held_out]).float().mean().item()}
