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


def test_the_disturbed_runs_really_cut_batches_and_restore(tmp_path):
    script = tmp_path / "count.sql"
    script.write_text("SELECT COUNT(*) AS n FROM (VALUES (1), (2), (3), (4), (5), (6)) AS t (v);")
    command = [Path(os.environ["WEIR_BINARY"]).parent / "examples/disturbed", script]
    for variables, restores in [({}, 0), ({"WEIR_RESTORES": "1"}, 2)]:
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)
        assert done.stderr.count("to be restored") == restores
        assert done.stdout.count('"+U"') >= 2
        assert done.stdout.splitlines()[-1] == '{"op":"+U","row":{"n":6}}'
