"""A trained network's files."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from orchestrator.contract import load_object
from workloads.training.network import Card, Network, place
from workloads.training.winograd import use_winograd

CARD = "model.json"
WEIGHTS = "weights.safetensors"
SEEN = "seen.txt"
NETWORKS = {"gan": "workloads.gan.network:GanNetwork", "ugi": "workloads.ugi.network:UgiNetwork"}


def build_network(card: Card, device: str, weights: Path | None = None) -> Network:
    """`weights` is a folder of pretrained encoders; without it every weight is random."""
    network: Network = load_object(NETWORKS[card.workload])(card, weights)
    place(network, device, network.layout(device))
    return network


def save_network(network: Network, folder: Path, seen: Iterable[str]) -> None:
    """`seen` are the pixel hashes of the images that it was trained or selected on."""
    state = {
        name: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in network.model.state_dict().items()
    }
    save_file(state, folder / WEIGHTS)
    (folder / CARD).write_text(json.dumps(asdict(network.card), indent=2))
    (folder / SEEN).write_text("\n".join(sorted(set(seen))))


def load_predictor(folder: Path, device: str) -> Network:
    """The network among a train cell's artifacts, ready to predict in float32."""
    network = build_network(Card(**json.loads((folder / CARD).read_bytes())), device)
    network.model.load_state_dict(load_file(folder / WEIGHTS))
    use_winograd(network)
    return network.eval()


def load_seen(folder: Path) -> set[str]:
    return set((folder / SEEN).read_text().split())
