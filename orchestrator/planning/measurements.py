"""What cells really took: memory by kind, and speed by how many shared the device."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import lru_cache
from statistics import median

from orchestrator.contract import Cell, fingerprint
from orchestrator.store.blobs import Blobs, encode, get_json

KEY = "measurements.json"
MOST_AT_ONCE = 16
MARGINS = (1.1, 1.3, 1.5)
WORTHWHILE = 0.95  # a smaller crowd that gives this share of the best throughput is preferred
FADE_SECONDS = 600  # older speed samples fade beyond this much evidence
DEFAULT_SPEED = 1e13  # work a second; it only orders unlike cells until one has been timed


@dataclass(frozen=True)
class Kind:
    """Three ever narrower sets of cells that cost alike."""

    workload: str
    model: str  # and its parameters: these run at one speed for each unit of work
    data: str  # and its dataset: these need the same memory

    @staticmethod
    def of(cell: Cell, data_content: str) -> Kind:
        # Rates and weights are the usual axes of a grid, and change no cost.
        shape = {name: value for name, value in cell.params.items() if not isinstance(value, float)}
        workload = f"{cell.workload} {cell.kind}"
        model = f"{workload} {cell.architecture} {fingerprint([shape, cell.extra_metric])}"
        return Kind(workload, model, f"{model} {cell.eval_dataset} {data_content}")


@dataclass
class Measurements:
    memory: dict[str, list[int]] = field(default_factory=dict)  # peak host and GPU bytes, by kind
    speed: dict[str, dict[str, dict[str, list[float]]]] = field(default_factory=dict)
    """Work done and seconds taken, by kind, device name and the number of cells on the device."""

    def __post_init__(self) -> None:
        self._speeds: dict[tuple[str, str], dict[int, float]] = {}  # what `speeds` last gave

    @staticmethod
    def load(blobs: Blobs) -> Measurements:
        return Measurements(**(get_json(blobs, KEY) or {}))

    def save(self, blobs: Blobs) -> None:
        blobs.put(KEY, encode(asdict(self)))

    def record_memory(self, kind: Kind, on_gpu: bool, host: int, gpu: int) -> None:
        for key in _memory_keys(kind, on_gpu):
            before = self.memory.get(key, [0, 0])
            self.memory[key] = [max(before[0], host), max(before[1], gpu)]

    def expected_memory(self, kind: Kind, on_gpu: bool) -> tuple[int, int] | None:
        """Host and GPU bytes, with more to spare the less alike the measured cells were."""
        for key, margin in zip(_memory_keys(kind, on_gpu), MARGINS, strict=True):
            if peaks := self.memory.get(key):
                return int(peaks[0] * margin), int(peaks[1] * margin)
        return None

    def gpu_peak(self, kind: Kind) -> int:
        """Of cells of exactly this kind, or 0."""
        return self.memory.get(_memory_keys(kind, True)[0], (0, 0))[1]

    def record_speed(self, kind: Kind, device: str, crowd: int, work: float, seconds: float) -> None:
        for key in (kind.model, kind.workload):
            levels = self.speed.setdefault(key, {}).setdefault(device, {})
            old_work, old_seconds = levels.get(str(crowd), (0, 0))
            fade = min(1, FADE_SECONDS / old_seconds) if old_seconds else 1
            levels[str(crowd)] = [old_work * fade + work, old_seconds * fade + seconds]
            self._speeds.pop((key, device), None)

    def speeds(self, key: str, device: str) -> dict[int, float]:
        """One cell's work a second, by crowd."""
        if (key, device) not in self._speeds:
            levels = self.speed.get(key, {}).get(device, {}).items()
            self._speeds[key, device] = {int(n): work / time for n, (work, time) in levels if work and time}
        return self._speeds[key, device]

    def speeds_like(self, kind: Kind, device: str) -> dict[int, float]:
        """Those of its model, or else of its workload."""
        return self.speeds(kind.model, device) or self.speeds(kind.workload, device)

    def throughput(self, kind: Kind, device: str) -> float:
        """The device's work a second, at the best crowd seen."""
        seen = (crowd * speed for crowd, speed in self.speeds_like(kind, device).items())
        return max(seen, default=0) or self.speed_at(kind, device, 1)

    def hoped_throughput(self, kind: Kind, device: str) -> float:
        """Supposing that the next crowd to be tried will cost each cell nothing."""
        seen, crowd = self.speeds_like(kind, device), self.best_crowd(kind, device)
        untried = crowd * seen[max(seen)] if seen and crowd > max(seen) else 0
        return max(self.throughput(kind, device), untried)

    def best_crowd(self, kind: Kind, device: str) -> int:
        """How many such cells to run at once on a GPU. It doubles for as long as that has paid."""
        speeds = self.speeds_like(kind, device)
        if not speeds:
            return 1
        enough = WORTHWHILE * max(crowd * speed for crowd, speed in speeds.items())
        best = min(crowd for crowd, speed in speeds.items() if crowd * speed >= enough)
        if best == min(speeds) > 1:
            return best // 2  # it began in a crowd, and fewer have yet to be tried
        return min(2 * best, MOST_AT_ONCE) if best == max(speeds) else best

    def speed_at(self, kind: Kind, device: str, crowd: int) -> float:
        speeds = self.speeds_like(kind, device)
        if not speeds:
            elsewhere = [self.speed_at(kind, other, crowd) for other in self.speed.get(kind.workload, ())]
            return median(elsewhere) if elsewhere else DEFAULT_SPEED
        if crowd in speeds:
            return speeds[crowd]
        nearest = min(speeds, key=lambda level: abs(level - crowd))
        # Between free sharing and none; but a GPU that is shared already is taken to be full.
        return float(speeds[nearest] * (nearest / crowd) ** (1 if crowd > nearest > 1 else 0.5))


@lru_cache(4096)
def _memory_keys(kind: Kind, on_gpu: bool) -> list[str]:
    return [f"{key} {'gpu' if on_gpu else 'cpu'}" for key in (kind.data, kind.model, kind.workload)]
