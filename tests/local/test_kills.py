"""A local job that is killed again and again commits every row exactly once."""

import random
import signal
import time
from collections import Counter

import pytest

from orders import SCRIPT, Orders

KILLS = 10
ROWS = 30_000

BACKENDS = {
    "hashmap": ["-Dstate.backend.type=hashmap"],
    "rocksdb": ["-Dstate.backend.type=rocksdb"],
    "rocksdb-on-disk": ["-Dstate.backend.type=rocksdb", "-Dtaskmanager.memory.managed.size=0"],
}

# The rate keeps the kills in mid-input. The last run lifts it.
NUMBERS = f"""
SET 'execution.checkpointing.interval' = '100 ms';
CREATE TABLE numbers (
  id BIGINT,
  ts AS TO_TIMESTAMP_LTZ(id, 3),
  WATERMARK FOR ts AS ts
) WITH ('connector' = 'datagen', 'rows-per-second' = '${{env:RATE}}',
        'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '{ROWS - 1}');
CREATE TABLE copies (id BIGINT)
WITH ('connector' = 'filesystem', 'path' = 'copies', 'format' = 'json');
CREATE TABLE sums (k BIGINT, first_id BIGINT, n BIGINT, total BIGINT)
WITH ('connector' = 'filesystem', 'path' = 'sums', 'format' = 'json');
EXECUTE STATEMENT SET BEGIN
  INSERT INTO copies SELECT id FROM numbers;
  INSERT INTO sums
  SELECT MOD(id, 17), MIN(id), COUNT(*), SUM(id)
  FROM TABLE(TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' SECOND))
  GROUP BY MOD(id, 17), window_start, window_end;
END;
"""


def kill_and_resume(weir, options, before_kill, **env):
    """Kills the job at seeded moments, resuming it at other parallelisms in between."""
    chance = random.Random(7)
    restored = []
    for kill in range(KILLS):
        resume = ["-s", "checkpoints"] if kill else []
        job = weir.start("run", *options, "-p", chance.randint(1, 4), *resume, **env)
        if kill:
            restored.append(int(job.says(r"restoring checkpoint (\d+)")[1]))
        before_kill()
        known = weir.newest_checkpoint("checkpoints")
        job.wait_until("checkpoints", lambda n=known: weir.newest_checkpoint("checkpoints") > n + 1)
        time.sleep(chance.uniform(0, 0.12))
        assert job.end(signal.SIGKILL) == -signal.SIGKILL

    job = weir.start("run", *options, "-p", 3, "-s", "checkpoints", RATE="1000000")
    restored.append(int(job.says(r"restoring checkpoint (\d+)")[1]))
    assert len(restored) == KILLS
    assert restored == sorted(set(restored)), "each resume starts from a later checkpoint"
    return job


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_bounded_job_killed_ten_times_commits_every_row_once(weir, backend):
    options = [weir.write("job.sql", NUMBERS), "-Dexecution.checkpointing.dir=checkpoints"]
    seen = []

    def note_progress():
        seen.append(len(weir.committed("copies")))

    job = kill_and_resume(weir, options + BACKENDS[backend], note_progress, RATE="600")
    assert job.wait() == 0, job.errors

    assert 0 < seen[KILLS // 2] < seen[-1] < ROWS / 2, "the kills land in mid-input"
    assert Counter(row["id"] for row in weir.committed("copies")) == Counter(range(ROWS))
    groups = [range(second + k, second + 1000, 17) for second in range(0, ROWS, 1000) for k in range(17)]
    answer = sorted((ids[0] % 17, ids[0], len(ids), sum(ids)) for ids in groups)
    assert sorted(tuple(row.values()) for row in weir.committed("sums")) == answer
    assert [path for path in (weir.folder / "copies").glob(".*/**/*") if path.is_file()] == []
    assert list(weir.temp.iterdir()) == []


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_job_on_a_watched_folder_killed_ten_times_commits_every_window_once(weir, backend):
    orders = Orders(weir)
    options = [weir.write("job.sql", SCRIPT), "-Dexecution.checkpointing.dir=checkpoints"]

    def add_files():
        for _ in range(3):
            orders.add_file()

    job = kill_and_resume(weir, options + BACKENDS[backend], add_files)
    assert 0 < len(orders.committed()) < len(orders.answer())
    orders.close_all_windows()
    job.wait_until("all windows", orders.is_complete)
    assert job.end(signal.SIGTERM) == 143
    assert orders.committed() == orders.answer()
