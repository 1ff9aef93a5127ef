"""A job over a watched folder of orders, its input, and its answer worked out in Python."""

import json
from collections import defaultdict
from datetime import datetime, timedelta

WINDOW_S = 10
EPOCH = datetime(2024, 1, 1)
ROWS_A_FILE = 300
SECONDS_A_FILE = 7

SCRIPT = """
SET 'execution.checkpointing.interval' = '100 ms';
CREATE TABLE orders (
  id INT, customer STRING, amount BIGINT, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'json',
        'source.monitor-interval' = '20 ms');
CREATE TABLE revenue (customer STRING, opens TIMESTAMP(3), orders BIGINT, total BIGINT)
WITH ('connector' = 'filesystem', 'path' = 'revenue', 'format' = 'json');
INSERT INTO revenue
SELECT customer, window_start, COUNT(*), SUM(amount)
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY customer, window_start, window_end;
"""


class Orders:
    """Each file ends in mid-window, so there is always state to lose."""

    def __init__(self, weir):
        self.weir = weir
        self.files = 0
        self.windows = defaultdict(list)
        (weir.folder / "orders").mkdir()

    def add_file(self):
        rows = []
        for row in range(ROWS_A_FILE):
            number = self.files * ROWS_A_FILE + row
            # Every fifth row is a second out of order, which the watermark allows for.
            second = 1 + number * SECONDS_A_FILE // ROWS_A_FILE - (row % 5 == 0)
            customer, amount = f"c{number * 7 % 41}", number * 31 % 1000
            opens = EPOCH + timedelta(seconds=second - second % WINDOW_S)
            self.windows[customer, str(opens)].append(amount)
            ts = str(EPOCH + timedelta(seconds=second))
            rows.append({"id": number, "customer": customer, "amount": amount, "ts": ts})
        self.write(rows)

    def close_all_windows(self):
        self.write([{"id": -1, "customer": "last", "amount": 0, "ts": "2030-01-01 00:00:00"}])

    def write(self, rows):
        text = "".join(json.dumps(row) + "\n" for row in rows)
        self.weir.write(f"orders/{self.files:05}.json", text)
        self.files += 1

    def answer(self):
        return sorted((*key, len(amounts), sum(amounts)) for key, amounts in self.windows.items())

    def committed(self):
        return sorted(tuple(row.values()) for row in self.weir.committed("revenue"))

    def is_complete(self):
        return len(self.committed()) >= len(self.windows)
