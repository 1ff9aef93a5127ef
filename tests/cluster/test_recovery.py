"""Whatever happens to a job's pods or its spec, its committed output has every row exactly once."""

import pytest

from harness import wait_for


def test_sigkill_of_a_taskmanager_then_the_jobmanager_then_a_rescale_loses_and_repeats_nothing(job, orders):
    job.apply(orders.spec(parallelism=4))
    assert "restoredFrom" not in job.wait_until_stable()
    overview = job.rest("/overview")
    assert (overview["taskmanagers"], overview["slots-total"], overview["slots-available"]) == (2, 4, 0)
    orders.wait_for_progress()

    for role in ("taskmanager", "jobmanager"):
        checkpoint = job.last_checkpoint()
        assert checkpoint > job.status().get("restoredFrom", {}).get("checkpointId", 0)
        job.kill(role)
        assert not job.wait_for_restore(after=checkpoint)["savepoint"]
        orders.wait_for_progress()

    checkpoint, old_pods = job.last_checkpoint(), job.pod_names()
    job.edit(job={"parallelism": 3})
    snapshot = job.wait_for_restore(after=checkpoint + 1)
    assert snapshot["savepoint"]
    assert snapshot["path"] == job.status()["jobStatus"]["upgradeSavepointPath"]
    overview = job.rest("/overview")
    assert (overview["taskmanagers"], overview["slots-total"], overview["slots-available"]) == (2, 4, 1)
    assert not set(old_pods) & set(job.pod_names())
    orders.wait_for_progress()

    orders.assert_exactly_once()
    assert {"SpecChanged", "SavepointTaken", "Restored"} <= {event["reason"] for event in job.events()}


def test_deleted_pods_are_replaced_and_a_restarted_operator_changes_nothing(job, orders, cluster):
    job.apply(orders.spec())
    job.wait_until_stable()
    for role in ("taskmanager", "jobmanager"):
        orders.wait_for_progress()
        checkpoint = job.last_checkpoint()
        job.kubectl("delete", "pod", job.pods(role)[0]["metadata"]["name"])
        job.wait_for_restore(after=checkpoint)
    orders.wait_for_progress()
    wait_for("the error to clear", lambda: "error" not in job.status())

    def versions():
        return [item["metadata"]["resourceVersion"] for item in job.kubectl.items("flinkjobs,pods,secrets,services")]

    before = versions()
    cluster("rollout", "restart", "deployment/weir-operator")
    cluster("rollout", "status", "deployment/weir-operator", "--timeout=2m")
    orders.wait_for_progress()
    assert versions() == before
    orders.assert_exactly_once()


def test_state_crosses_a_suspension_a_last_state_upgrade_and_a_move_to_another_folder(job, orders, s3):
    job.apply(orders.spec())
    job.wait_until_stable()
    orders.wait_for_progress()

    job.edit(job={"state": "suspended"})
    savepoint = job.wait_until("Suspended")["jobStatus"]["upgradeSavepointPath"]
    assert job.pod_names() == []
    job.edit(job={"state": "running"})
    assert job.wait_until_stable()["restoredFrom"]["path"] == savepoint

    job.edit(restartNonce=1, job={"upgradeMode": "last-state"})
    status = job.wait_until_stable()
    assert (status["revision"]["number"], status["restoredFrom"]["savepoint"]) == (3, False)

    job.edit(flinkConfiguration={"execution": {"checkpointing": {"dir": s3.url("moved")}}})
    assert job.wait_until_stable()["state"]["folder"] == s3.url(f"moved/{job.kubectl.namespace}/{job.name}")
    orders.assert_exactly_once()


@pytest.mark.parametrize("same_folder", [True, False], ids=["the same folder", "initialSavepointPath"])
def test_deletion_removes_all_but_the_state_and_a_new_job_goes_on_from_it(job, orders, s3, same_folder):
    spec = orders.spec()
    job.apply(spec)
    job.wait_until_stable()
    orders.wait_for_progress()
    if not same_folder:
        job.edit(job={"state": "suspended"})
        spec["job"]["initialSavepointPath"] = job.wait_until("Suspended")["jobStatus"]["upgradeSavepointPath"]
        spec["flinkConfiguration"]["execution"]["checkpointing"]["dir"] = s3.url("elsewhere")

    job.kubectl("delete", "flinkjob", job.name)
    wait_for("its objects to go", lambda: not job.kubectl.items("pods,secrets,services", "--selector", "weir.dev/job"))
    assert s3.files(f"checkpoints/{job.kubectl.namespace}/{job.name}")

    job.apply(spec)
    assert "restoredFrom" in job.wait_until_stable()
    orders.assert_exactly_once()


def test_a_stateless_upgrade_starts_empty_once(job, orders):
    job.apply(orders.spec())
    job.wait_until_stable()
    job.edit(restartNonce=1, job={"upgradeMode": "stateless"})
    status = job.wait_until_stable()
    assert (status["revision"]["number"], status.get("restoredFrom")) == (2, None)
    checkpoint = job.last_checkpoint()
    job.kill("jobmanager")
    job.wait_for_restore(after=checkpoint)
