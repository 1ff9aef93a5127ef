"""Every case, with Flink's recorded answer, under each way of running it."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent

# The program beside `weir` to run, the options of `check`, and extra variables.
WAYS = {
    "rocksdb": ("weir", [], {}),
    "hashmap": ("weir", ["--set", "state.backend.type=hashmap"], {}),
    "all-state-on-disk": ("weir", ["--set", "taskmanager.memory.managed.size=0"], {}),
    "parallelism-3": ("weir", ["--set", "parallelism.default=3", "--unordered"], {}),
    "one-row-batches": ("examples/disturbed", [], {}),
    "restored-in-mid-input": ("examples/disturbed", [], {"WEIR_RESTORES": "1"}),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("cases", sorted(HERE.glob("cases/*.sql")), ids=lambda file: file.stem)
def test_weir_gives_flinks_answers(cases, way):
    program, options, variables = WAYS[way]
    binary = Path(os.environ["WEIR_BINARY"]).parent / program
    command = [HERE / "check", "--weir", binary, *options, cases]
    done = subprocess.run(command, env=os.environ | variables | {"TZ": "UTC"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
