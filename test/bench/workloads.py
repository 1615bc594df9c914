"""The bench's own workloads: everyday programs, recorded with ptrail's emulator."""

import subprocess
import sys
from pathlib import Path

from harness import HERE

PYTHON_JOB = """
import json, re
while True:
    for i in range(1000):
        rows = [{"a": str(j), "b": re.sub("1+", "x", str(j * i))} for j in range(300)]
        json.loads(json.dumps(rows))
"""
PERL_JOB = """
while (1) {
    my %seen;
    $seen{join ",", map { $_ * int rand 99 } 1..3}++ for 1..1000;
    my @keys = sort keys %seen;
}
"""
THREADS_JOB = """
#include <pthread.h>
#include <stdlib.h>
static pthread_barrier_t all;
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static void *work(void *rounds) {
    int numbers[200];
    for (unsigned round = 0, seed = 1; round < (unsigned long)rounds; round++) {
        for (int i = 0; i < 200; i++) numbers[i] = rand_r(&seed) % 1000;
        qsort(numbers, 200, sizeof *numbers, compare);
    }
    pthread_barrier_wait(&all);
    return 0;
}
int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    pthread_barrier_init(&all, 0, count);
    for (pthread_t thread; --count;) pthread_create(&thread, 0, work, (void *)40);
    work((void *)40);
}
"""


def record_workloads(build: Path, huge: bool) -> list[Path]:
    """Records into build/workloads what is not there yet."""
    top = build / "workloads"
    top.mkdir(exist_ok=True)
    compiler = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    source, threaded = top / "source.i", top / "threaded"
    plugin = HERE.parent.parent / "plugin"
    preprocess = ["gcc", "-E", "-D_GNU_SOURCE", f"-I{plugin}", f"-I{plugin / 'include'}"]
    subprocess.run([*preprocess, plugin / "decode/code/instruction.c", "-o", source], check=True)
    subprocess.run(
        ["gcc", "-O2", "-pthread", "-xc", "-", "-o", threaded],
        input=THREADS_JOB,
        text=True,
        check=True,
    )

    python = ["/usr/bin/python3", "-c", PYTHON_JOB]
    jobs: dict[str, tuple[int | None, list[str]]] = {
        "tiny": (None, ["/usr/bin/ls", "/usr"]),
        "interpreter-10m": (10**7, python),
        "interpreter": (10**8, python),
        "compiler": (10**8, [compiler, "-quiet", "-O2", str(source), "-o", "/dev/null"]),
        "compressor": (10**8, ["/usr/bin/xz", "-6", "-T1", "-c", compiler]),
        "perl": (10**8, ["/usr/bin/perl", "-e", PERL_JOB]),
        "sorter": (10**8, ["/usr/bin/sort", "--parallel=1", "-f", *[str(source)] * 20]),
        "interpreter-1g": (10**9, python),
        "5-threads": (None, [str(threaded), "5"]),
        "500-threads": (None, [str(threaded), "500"]),
    }
    if huge:
        jobs["interpreter-10g"] = (10**10, python)
    for name, (most, command) in jobs.items():
        if (top / name / "trace.json").exists():
            continue
        print(f"Recording {name}", file=sys.stderr)
        options = ["-s", "2G", "-n", str(most)] if most else ["-s", "4M"]
        recorder = build / "test/ptrail-record"
        subprocess.run(
            [recorder, *options, top / name, *command], stdout=subprocess.DEVNULL, check=True
        )
    return [top / name for name in jobs]
