"""Gives each test a namespace of its own, and shows what was in it if the test fails."""

import contextlib
import uuid
from collections.abc import Iterator

import pytest

from feed import Orders
from harness import S3, CommandFailed, Kubectl
from jobs import Job


@pytest.fixture
def kubectl(cluster: Kubectl, s3: S3) -> Iterator[Kubectl]:
    """A namespace that admits only `restricted` pods, with the store's keys in the Secret `s3-keys`."""
    kubectl = Kubectl(cluster.env, f"test-{uuid.uuid4().hex[:8]}")
    metadata = {"name": kubectl.namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    kubectl.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    kubectl.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3-keys"}, "stringData": s3.env})
    yield kubectl
    # pytest shows this only for a test that has failed.
    with contextlib.suppress(CommandFailed):
        print([job.get("status") for job in kubectl.items("flinkjobs")])
        print(kubectl("events"), kubectl("get", "pods"), cluster("logs", "deployment/weir-operator", "--tail=20"))
        print(kubectl("logs", "--selector", "weir.dev/job", "--prefix", "--tail=40", "--ignore-errors"))
    kubectl("delete", "flinkjobs", "--all")
    kubectl("delete", "namespace", kubectl.namespace, "--wait=false")


@pytest.fixture
def orders(s3: S3) -> Iterator[Orders]:
    orders = Orders(s3)
    yield orders
    orders.halt()


@pytest.fixture
def job(kubectl: Kubectl) -> Job:
    return Job(kubectl, "revenue")
