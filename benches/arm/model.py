"""Models the cycles of the common casts on Arm cores: `model.py PROGRAM`.

QEMU lists the instructions that each cast of the program runs, and llvm-mca schedules them.
The model takes every access for an L1 hit and every branch for predicted.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

COUNT = 2048
CORES = {
    "Neoverse N1": "neoverse-n1",
    "Neoverse V2": "neoverse-v2",
    "Apple M1": "apple-m1",
}


def output(*command: str, stdin: str = "") -> str:
    done = subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    )
    return done.stdout


def disassemble(program: str) -> tuple[dict[int, str], int]:
    """Each address's instruction, and the address of `mark`."""
    listing = output("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program)
    instructions = {}
    for address, text in re.findall(
        r"^ +([0-9a-f]+):\t([^/\n]*)", listing, re.MULTILINE
    ):
        # llvm-mca would charge a call 100 cycles, but the callee is in the trace.
        text = re.sub(r"^bl(r?)\t", r"b\1\t", text)
        text = re.sub(r"^ret", "br x30", text)
        instructions[int(address, 16)] = re.sub(r"[0-9a-f]+ <.*>", "start", text)
    return instructions, int(re.findall(r"([0-9a-f]+) <mark>:", listing)[0], 16)


def traces(log: str, instructions: dict[int, str], mark: int) -> Iterator[list[str]]:
    """The instructions between each two calls of `mark`."""
    trace: list[str] | None = None
    for found in re.finditer(r"\[[0-9a-f]+/([0-9a-f]+)/", log):
        address = int(found[1], 16)
        if address == mark:
            if trace is not None:
                yield trace
            trace = [] if trace is None else None
        elif trace is not None:
            trace.append(instructions[address])


def rate(trace: list[str], core: str) -> float:
    """Elements a cycle."""
    options = ["-mtriple=aarch64", f"-mcpu={core}", "-iterations=1"]
    options += ["-instruction-info=0", "-resource-pressure=0"]
    report = output("llvm-mca", *options, stdin="\n".join(["start:", *trace, ""]))
    return COUNT / int(re.findall(r"Total Cycles: +(\d+)", report)[0])


def main() -> None:
    program = sys.argv[1]
    with tempfile.NamedTemporaryFile("r") as log:
        tracing = ["-singlestep", "-d", "exec,nochain", "-D", log.name]
        pairs = output("qemu-aarch64", *tracing, program).splitlines()
        runs = traces(log.read(), *disassemble(program))
    print("| Cast | Rival |", *(f"{core} | × rival, {core} |" for core in CORES))
    print("|---|---|" + "--:|--:|" * len(CORES))
    for pair in pairs:
        cells, ours, rival = pair.split(";"), next(runs), next(runs)
        for core in CORES.values():
            own = rate(ours, core)
            cells += [f"{own:.2f}", f"{own / rate(rival, core):.2f}"]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
