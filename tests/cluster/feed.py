"""A stream of orders into S3, the job that sums them by window, and the answer worked out without Weir.

Each file holds one second of event time. The watermark trails by several windows, so whenever a fault strikes some
windows are open, and others have output on its way to being committed.
"""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from threading import Event

from harness import S3, Json, wait_for

START = datetime(2030, 1, 1)
WINDOW_SECONDS = 3
ROWS_PER_FILE = 40
CUSTOMERS = 16

Row = tuple[str, int, int, int]


class Orders:
    def __init__(self, s3: S3) -> None:
        self.s3 = s3
        self.counts: Counter[tuple[str, int]] = Counter()
        self.totals: Counter[tuple[str, int]] = Counter()
        self.output: dict[str, list[Row]] = {}
        self.halted = Event()
        self.write_second(0)
        self.feeding = ThreadPoolExecutor(1).submit(self.feed)

    def sql(self) -> str:
        return f"""\
CREATE TABLE orders (customer INT, amount BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '10' SECOND)
WITH ('connector' = 'filesystem', 'path' = '{self.s3.url("in")}', 'format' = 'json',
      'source.monitor-interval' = '500 ms');
CREATE TABLE revenue (window_start TIMESTAMP(3), customer INT, orders BIGINT, total BIGINT)
WITH ('connector' = 'filesystem', 'path' = '{self.s3.url("out")}', 'format' = 'json');
INSERT INTO revenue
SELECT window_start, customer, COUNT(*), SUM(amount)
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '{WINDOW_SECONDS}' SECOND))
GROUP BY window_start, window_end, customer;
"""

    def spec(self, parallelism: int = 2) -> Json:
        return {
            "flinkConfiguration": {
                "taskmanager.numberOfTaskSlots": 2,
                "execution": {"checkpointing": {"interval": "1s", "dir": self.s3.url("checkpoints")}},
            },
            "envFrom": [{"secretRef": {"name": "s3-keys"}}],
            "taskManager": {"resources": {"requests": {"cpu": "50m"}, "limits": {"memory": "1Gi"}}},
            "job": {"parallelism": parallelism, "sql": self.sql()},
        }

    def feed(self) -> None:
        second = 1
        while not self.halted.wait(0.25):
            self.write_second(second)
            second += 1

    def write_second(self, second: int) -> None:
        generator, lines = random.Random(second), []
        window = str(START + timedelta(seconds=second - second % WINDOW_SECONDS))
        for _ in range(ROWS_PER_FILE):
            customer, amount = generator.randrange(CUSTOMERS), generator.randrange(1, 10_000)
            time = START + timedelta(seconds=second, milliseconds=generator.randrange(1000))
            lines.append(
                json.dumps({"customer": customer, "amount": amount, "ts": time.isoformat(" ", "milliseconds")})
            )
            self.counts[window, customer] += 1
            self.totals[window, customer] += amount
        self.s3.write(f"in/{second:08}.json", "\n".join(lines) + "\n")

    def halt(self) -> None:
        self.halted.set()
        self.feeding.result()

    def committed(self) -> list[Row]:
        paths = self.s3.committed_files("out")
        assert self.output.keys() <= set(paths), "a committed file has vanished"
        for path in set(paths) - self.output.keys():
            rows = map(json.loads, self.s3.read(path).splitlines())
            self.output[path] = [(row["window_start"], row["customer"], row["orders"], row["total"]) for row in rows]
        return sorted(row for rows in self.output.values() for row in rows)

    def wait_for_progress(self) -> None:
        """Waits until the job commits a window of which no order has been written yet."""
        assert not self.feeding.done()
        newest, _ = max(list(self.counts))
        wait_for("new output", lambda: any(window > newest for window, *_ in self.committed()))

    def assert_exactly_once(self) -> None:
        """Ends the input with an order that closes every window, and compares all that was committed."""
        self.halt()
        self.s3.write("in/last.json", json.dumps({"customer": 0, "amount": 0, "ts": "2099-01-01 00:00:00"}))
        expected = sorted((*key, count, self.totals[key]) for key, count in self.counts.items())
        last = {row[:2] for row in expected if row[0] == expected[-1][0]}
        wait_for("the last window", lambda: last <= {row[:2] for row in self.committed()})
        # Files are read afresh, so that one that was overwritten shows. A checkpoint's files appear one by one.
        self.output.clear()
        wait_for("as many rows as expected", lambda: len(self.committed()) >= len(expected), seconds=30)
        assert self.committed() == expected
