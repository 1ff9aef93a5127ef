"""`weir run`, as a user meets it."""

import json
import os
import pty
import re
import signal
import subprocess
import textwrap
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from orders import SCRIPT, Orders

CHECKPOINTS = "-Dexecution.checkpointing.dir=checkpoints"
S3_KEYS = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "very-secret"}


def numbers(last, rate=1_000_000):
    return f"""CREATE TABLE numbers (id INT) WITH ('connector' = 'datagen',
      'rows-per-second' = '{rate}',
      'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{last}');\n"""


def file_table(name, columns="id INT"):
    return f"""CREATE TABLE {name} ({columns})
      WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = 'json');\n"""


def manifest(sql, spec=""):
    head = "apiVersion: weir.dev/v1alpha1\nkind: FlinkJob\nmetadata: {name: orders}\nspec:\n"
    return f"{head}{spec}  job:\n    parallelism: 2\n    sql: |\n{textwrap.indent(sql, ' ' * 6)}"


def stop_with_open_windows(weir, orders):
    job = weir.start("run", weir.write("job.sql", SCRIPT), CHECKPOINTS)
    for _ in range(3):
        orders.add_file()
    job.wait_until("a window", orders.committed)
    assert job.end(signal.SIGINT) == 130


def test_a_select_prints_a_table_and_leaves_no_temporary_files(weir):
    job = weir.run(weir.write("job.sql", numbers(2) + "SELECT id, 'é' AS word FROM numbers;"))
    assert job.output.splitlines() == [
        "+----+------+",
        "| id | word |",
        "+----+------+",
        "|  1 | é    |",
        "|  2 | é    |",
        "+----+------+",
        "2 rows",
    ]
    assert job.errors == ""
    assert list(weir.temp.iterdir()) == []


def test_an_updating_select_retracts_what_it_replaces(weir):
    sql = numbers(40, rate=100) + "SELECT MOD(id, 2) AS k, SUM(id) AS s FROM numbers GROUP BY MOD(id, 2);"
    job = weir.run(weir.write("job.sql", sql), "--output", "json", "-p", 3)
    table = []
    changes = [json.loads(line) for line in job.output.splitlines()]
    for change in changes:
        (table.append if change["op"][0] == "+" else table.remove)(tuple(change["row"].values()))
    assert sorted(table) == [(0, 420), (1, 400)]
    assert {change["op"] for change in changes} == {"+I", "-U", "+U"}


def test_a_terminal_shows_progress(weir):
    script = weir.write("job.sql", numbers(10, rate=5) + "SELECT id FROM numbers;")
    screen, terminal = pty.openpty()
    command = [weir.binary, "run", script]
    job = subprocess.Popen(command, cwd=weir.folder, env=weir.env, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # the terminal closes with the process
        while piece := os.read(screen, 4096):
            shown += piece
    os.close(screen)
    assert job.wait() == 0
    assert b"Running for " in shown
    left_on_screen = [line.rpartition("\r\x1b[K")[2] for line in shown.decode().split("\r\n")]
    assert "| 10 |" in left_on_screen
    assert not any("Running" in line for line in left_on_screen)
    assert re.match(r"Finished in .* 10 rows in", left_on_screen[-2])


def test_a_sql_error_gives_the_line_the_column_and_a_hint(weir):
    sql = file_table("orders", "amount INT") + "SELECT SUM(amuont) FROM orders;"
    errors = weir.run(weir.write("job.sql", sql), status=1).errors
    assert "job.sql:3:12" in errors
    assert "did you mean `amount`?" in errors
    assert "job.yaml:10:" in weir.run(weir.write("job.yaml", manifest(sql)), status=1).errors


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["absent.sql"], "cannot read absent.sql"),
        (["job.sql", "-p", "0"], "from 1 to 720"),
        (["job.sql", "-D", "state.backend.typ=hashmap"], "`state.backend.type`"),
        (["job.sql", "--output", "xml"], "table, json"),
    ],
)
def test_wrong_usage_exits_with_2(weir, arguments, hint):
    weir.write("job.sql", "SELECT 1;")
    assert hint in weir.run(*arguments, status=2).errors


def test_a_malformed_row_names_its_file_and_line_and_commits_nothing(weir):
    weir.write("orders/a.json", '{"id": 1}\n{"id": 2}\n{"id": oops}\n')
    sql = file_table("orders") + file_table("copies") + "INSERT INTO copies SELECT * FROM orders;"
    errors = weir.run(weir.write("job.sql", sql), status=1).errors
    assert re.search(r"orders/a\.json\D+3\b", errors), errors
    assert [path for path in weir.folder.glob("copies/**/*") if path.is_file()] == []


def test_a_manifest_runs_with_no_service_and_takes_its_variables(weir):
    spec = """\
  env: [{name: LAST, value: "3"}]
  flinkConfiguration:
    execution.checkpointing.dir: s3://weir/checkpoints
    s3: {endpoint: "http://127.0.0.1:1"}
    env.java.opts.all: -Xmx1g
"""
    sql = numbers("${env:LAST}") + file_table("copies") + "INSERT INTO copies SELECT * FROM numbers;"
    job = weir.run(weir.write("job.yaml", manifest(sql, spec)))
    assert sorted(row["id"] for row in weir.committed("copies")) == [1, 2, 3]
    assert job.errors.count("env.java.opts.all") == 1

    contradicting = manifest("SET 'parallelism.default' = '5';\n" + sql, spec)
    assert "parallelism.default" in weir.run(weir.write("job.yaml", contradicting), status=1).errors


def test_flinks_configuration_file_is_read(weir):
    weir.write("conf/config.yaml", "execution:\n  checkpointing:\n    dir: checkpoints\n")
    weir.run(weir.write("job.sql", "SELECT 1;"), FLINK_CONF_DIR="conf")
    assert weir.newest_checkpoint("checkpoints") == 1


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_script_and_a_resume_skips_its_finished_inserts(weir, stop, status):
    sql = numbers(1000, rate="${env:RATE}") + file_table("first") + file_table("second")
    sql += "INSERT INTO first VALUES (7);\nINSERT INTO second SELECT * FROM numbers;"
    script = weir.write("job.sql", sql)
    job = weir.start("run", script, "-Dexecution.checkpointing.interval=50ms", RATE="20")
    job.wait_until("rows", lambda: weir.committed("second"))
    assert job.end(stop) == status
    assert len(weir.committed("second")) < 1000

    resume = re.search(r"weir run (job\.sql -s \S+)", job.errors)[1].split()
    weir.run(*resume, RATE="100000")
    assert weir.committed("first") == [{"id": 7}]
    assert sorted(row["id"] for row in weir.committed("second")) == list(range(1, 1001))
    assert list(weir.temp.iterdir()) == []


def test_state_that_does_not_fit_is_refused_and_stays_restorable(weir):
    orders = Orders(weir)
    stop_with_open_windows(weir, orders)
    edited = weir.write("edited.sql", SCRIPT.replace("INTERVAL '10'", "INTERVAL '20'"))
    errors = weir.run(edited, "-s", "checkpoints", status=1).errors
    assert "does not fit" in errors
    assert "--allowNonRestoredState" in errors

    job = weir.start("run", "job.sql", "-s", "checkpoints")
    orders.close_all_windows()
    job.wait_until("all windows", orders.is_complete)
    assert orders.committed() == orders.answer()
    assert job.end(signal.SIGINT) == 130

    weir.start("run", edited, "-s", "checkpoints", "--allowNonRestoredState").says("not restored")


def test_a_damaged_or_absent_snapshot_is_an_error_not_an_empty_start(weir):
    stop_with_open_windows(weir, Orders(weir))
    for file in weir.folder.glob("checkpoints/*/data/*"):
        file.write_bytes(file.read_bytes()[:-1])
    errors = weir.run("job.sql", "-s", "checkpoints", status=1).errors
    assert re.search(r"checkpoints/\w+/data/\S+ is damaged", errors), errors
    assert "no savepoint or checkpoint" in weir.run("job.sql", "-s", "typo", status=1).errors


def test_an_unreachable_store_is_named_and_its_secret_is_not(weir):
    options = ["-Dexecution.checkpointing.dir=s3://weir/x", "-Ds3.endpoint=http://127.0.0.1:1"]
    errors = weir.run(weir.write("job.sql", "SELECT 1;"), *options, status=1, **S3_KEYS).errors
    assert "s3://weir/x" in errors
    assert "Connection refused" in errors
    assert "very-secret" not in errors


class CarelessStore(BaseHTTPRequestHandler):
    """Accepts every write, whatever its condition."""

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(b"")

    def do_GET(self):
        self.answer(b"<ListBucketResult></ListBucketResult>")

    def answer(self, body):
        self.send_response(200)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_store_that_ignores_create_if_absent_is_refused(weir):
    with ThreadingHTTPServer(("127.0.0.1", 0), CarelessStore) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        endpoint = f"-Ds3.endpoint=http://127.0.0.1:{store.server_port}"
        options = ["-Dexecution.checkpointing.dir=s3://weir/x", endpoint]
        job = weir.run(weir.write("job.sql", "SELECT 1;"), *options, status=1, **S3_KEYS)
        store.shutdown()
    assert "conditional writes" in job.errors
    assert job.output == ""
