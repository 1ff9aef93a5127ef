"""The image, the chart and the examples, as the documentation presents them."""

import json
import urllib.error

import pytest

from harness import CommandFailed, run, wait_for
from jobs import Job


def test_the_first_example_runs_to_its_end_as_it_is(kubectl):
    kubectl("apply", "--filename", "deploy/examples/orders.yaml")
    job = Job(kubectl, "orders")
    job.wait_until("Finished")
    assert "coffee" in kubectl("logs", job.pods("taskmanager")[0]["metadata"]["name"])
    assert kubectl("get", "flinkjobs", "--no-headers").split()[:4] == ["orders", "FINISHED", "STABLE", "True"]


def test_the_s3_example_runs_without_root_or_an_api_token_and_answers_only_to_its_own_token(kubectl):
    kubectl("apply", "--filename", "deploy/examples/orders-s3.yaml")
    kubectl("wait", "flinkjob/orders-s3", "--for=condition=Ready", "--timeout=2m")
    job = Job(kubectl, "orders-s3")
    assert len(job.pod_names()) == 3
    for pod in job.pod_names():
        assert pod.startswith("pod/orders-s3-")
        assert kubectl("exec", pod, "--", "sh", "-c", "id -u; ls /var/run/secrets 2>/dev/null; true") == "65532\n"
    with pytest.raises(urllib.error.HTTPError, match="401"):
        job.rest("/overview", token="another")


def test_the_longest_name_works(kubectl, orders):
    job = Job(kubectl, "7." + "x" * 251)
    job.apply(orders.spec())
    job.wait_until_stable()
    assert "Running" in [event["reason"] for event in job.events()]


def test_the_image_is_not_root_by_itself_and_the_operator_is_restricted(cluster, kubectl):
    assert cluster("exec", "deployment/weir-operator", "--", "id", "-u") == "65532\n"
    template = cluster.get("deployment/weir-operator")["spec"]["template"]["spec"]
    assert "runAsUser" not in json.dumps(template)
    spec = {key: template[key] for key in ("containers", "securityContext")}
    wait_for("the default service account", lambda: kubectl.items("serviceaccounts"))
    kubectl.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "twin"}, "spec": spec}, "--dry-run=server")


@pytest.mark.parametrize("right", ["list secrets", "update flinkjobs", "patch pods", "create deployments"])
def test_the_operator_has_no_right_that_it_does_not_need(cluster, right):
    operator = "--as=system:serviceaccount:weir-system:weir-operator"
    assert cluster("auth", "can-i", operator, "create", "pods") == "yes\n"
    with pytest.raises(CommandFailed, match="\nno\n"):
        cluster("auth", "can-i", operator, *right.split())


def test_an_operator_confined_to_a_namespace_needs_no_cluster_role(cluster, kubectl):
    def upgrade(namespace):
        settings = ("--reuse-values", f"--set=watchNamespace={namespace}", "--wait")
        run("helm", "upgrade", "weir", "charts/weir", "--namespace", cluster.namespace, *settings, env=cluster.env)

    try:
        upgrade(kubectl.namespace)
        assert not cluster.items("clusterroles", "--selector", "app.kubernetes.io/name=weir-operator")
        kubectl("apply", "--filename", "deploy/examples/orders.yaml")
        Job(kubectl, "orders").wait_until("Finished")
    finally:
        upgrade("")
