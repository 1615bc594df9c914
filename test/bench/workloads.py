from pathlib import Path


def record_workloads(build: Path, huge: bool) -> list[Path]:
    raise NotImplementedError
