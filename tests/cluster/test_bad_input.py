"""What is wrong with a FlinkJob shows in its status, and correcting it loses nothing."""

import json
from urllib.parse import urlsplit

import pytest

from harness import CommandFailed, wait_for
from jobs import manifest

ENDLESS = """
CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
INSERT INTO nowhere SELECT n FROM numbers;
"""


def stateless(**job):
    return {"job": {"upgradeMode": "stateless", **job}}


def test_bad_edits_show_in_the_status_and_their_correction_resumes_with_the_state(job, orders, s3):
    job.apply(orders.spec())
    job.wait_until_stable()
    orders.wait_for_progress()

    pods = job.pod_names()
    job.edit(flinkConfiguration={"state.backend.typo": "hashmap"})
    assert "`state.backend.type`" in job.wait_until("InvalidSpec")["error"]
    orders.wait_for_progress()
    assert job.pod_names() == pods

    job.edit(flinkConfiguration={"state.backend.typo": None}, job={"sql": orders.sql().replace("(amount)", "(amuont)")})
    error = job.wait_until("JobException", "FAILED")["error"]
    assert all(part in error for part in ("amuont", ":7:46", "`amount`")), error

    # Nothing listens on this port of the testbed's own store.
    closed = f"http://{urlsplit(s3.env['AWS_ENDPOINT_URL']).hostname}:9"
    job.edit(flinkConfiguration={"s3.endpoint": closed}, job={"sql": orders.sql()})
    status = job.wait_until("JobException", "DEPLOYED")
    assert status["jobStatus"]["state"] == "RESTARTING"
    assert s3.url("checkpoints") in status["error"]

    job.edit(flinkConfiguration={"s3.endpoint": None})
    status = job.wait_until_stable()
    assert status["restoredFrom"]["savepoint"]
    assert "error" not in status
    orders.assert_exactly_once()


def test_a_job_whose_state_has_vanished_does_not_start_empty(job, orders, s3):
    job.apply(orders.spec())
    job.wait_until_stable()
    job.edit(job={"state": "suspended"})
    job.wait_until("Suspended")
    for path in s3.files("checkpoints"):
        s3.client.delete_object(Bucket=s3.bucket, Key=f"{s3.prefix}/{path}")
    job.edit(job={"state": "running"})
    assert "holds none" in job.wait_until("JobException")["error"]
    assert s3.files("checkpoints") == []


def test_a_password_in_bad_sql_reaches_no_status_event_pod_or_log(job, cluster):
    job.apply(stateless(sql="CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'password' = 'hunter2' oops);"))
    status = job.wait_until("JobException", "FAILED")
    assert "oops" in status["error"]
    logs = cluster("logs", "deployment/weir-operator") + job.kubectl("logs", "--selector", "weir.dev/job", "--tail=-1")
    assert "oops" in logs
    assert "hunter2" not in json.dumps([status, job.events(), job.kubectl.items("pods")]) + logs


def test_each_obstacle_to_a_first_start_is_named_until_it_is_cleared(job):
    job.apply({"job": {"sqlFrom": {"configMapKeyRef": {"name": "queries", "key": "job.sql"}}}})
    assert "no ConfigMap queries" in job.wait_until("InvalidSpec", "FAILED")["error"]
    queries = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "queries"}, "data": {"job.sql": ENDLESS}}
    job.kubectl.apply(queries)
    job.edit(serviceAccount="nobody")
    assert "no durable store" in job.wait_until("InvalidSpec")["error"]
    assert job.pod_names() == []

    job.edit(**stateless())
    assert '"nobody" not found' in job.wait_until("CreateRefused")["error"]
    job.edit(serviceAccount=None, image="absent:1", imagePullPolicy="Never")
    assert "absent:1" in job.wait_until("PodTrouble")["error"]
    job.edit(image=None, taskManager={"resources": {"requests": {"cpu": 5000}}})
    assert "Insufficient cpu" in job.wait_until("PodTrouble")["error"]
    job.edit(taskManager=None, flinkConfiguration={"heartbeat.timeout": "${env:PATIENCE}"})
    wait_for("the variable's name", lambda: "PATIENCE, which is not set" in job.status().get("error", ""))
    job.edit(env=[{"name": "PATIENCE", "value": "20 s"}])
    number = job.wait_until("Running")["revision"]["number"]

    job.kubectl.apply({**queries, "data": {"job.sql": ENDLESS.replace("'10'", "'20'")}})
    job.kubectl(
        "wait", "flinkjob", job.name, f"--for=jsonpath={{.status.revision.number}}={number + 1}", "--timeout=2m"
    )
    job.wait_until("Running")


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"job": {}}, "exactly one of job.sql and job.sqlFrom"),
        (stateless(sql="x", sqlFrom={"configMapKeyRef": {"name": "a", "key": "b"}}), "exactly one of"),
        (stateless(sql="x", parallelism=0), "greater than or equal to 1"),
        (stateless(sql="x", parallelism=721), "less than or equal to 720"),
        (stateless(sql="x", upgradeMode="savepiont"), "Unsupported value"),
        (stateless(sql="x", initialSavepointPath="/tmp/savepoint"), "must be an s3:// URL"),
        (stateless(sql="x", jarURI="local:///job.jar"), 'unknown field "spec.job.jarURI"'),
        ({**stateless(sql="x"), "taskManager": {"resources": {"limits": {"memory": "1 GB"}}}}, "limits.memory"),
    ],
)
def test_the_api_server_refuses_a_malformed_spec(cluster, spec, complaint):
    with pytest.raises(CommandFailed, match=complaint):
        cluster.apply(manifest("malformed", spec), "--dry-run=server")
