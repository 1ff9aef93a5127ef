"""A FlinkJob, driven and watched as its owner would."""

import base64
import json
import urllib.request
from dataclasses import dataclass

from harness import TESTBED, Json, Kubectl, run, wait_for


def manifest(name: str, spec: Json) -> Json:
    return {"apiVersion": "weir.dev/v1alpha1", "kind": "FlinkJob", "metadata": {"name": name}, "spec": spec}


@dataclass(frozen=True)
class Job:
    kubectl: Kubectl
    name: str

    def apply(self, spec: Json) -> None:
        self.kubectl.apply(manifest(self.name, spec))

    def edit(self, **spec: object) -> None:
        self.kubectl("patch", "flinkjob", self.name, "--type", "merge", "--patch", json.dumps({"spec": spec}))

    def status(self) -> Json:
        """The status, or nothing while it still answers an older spec."""
        job = self.kubectl.get("flinkjob", self.name)
        status: Json = job.get("status", {})
        return status if status.get("observedGeneration") == job["metadata"]["generation"] else {}

    def wait_until(self, reason: str, lifecycle: str | None = None) -> Json:
        """Waits for this reason of the `Ready` condition, and returns the status."""

        def reached() -> Json | None:
            status = self.status()
            has_reason = status and status["conditions"][0]["reason"] == reason
            return status if has_reason and lifecycle in (None, status["lifecycleState"]) else None

        return wait_for(f"{self.name} to be {reason} {lifecycle or ''}", reached)

    def wait_until_stable(self) -> Json:
        return self.wait_until("Running", "STABLE")

    def wait_for_restore(self, after: int) -> Json:
        """Waits until the job runs again from a checkpoint no older than `after`, and returns that snapshot."""
        wait_for("a restore", lambda: self.status().get("restoredFrom", {}).get("checkpointId", 0) >= after)
        return dict(self.wait_until_stable()["restoredFrom"])

    def pods(self, role: str) -> list[Json]:
        pods = self.kubectl.items("pods", "--selector", f"app.kubernetes.io/component={role}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def pod_names(self) -> list[str]:
        return self.kubectl("get", "pods", "--output", "name").split()

    def kill(self, role: str) -> None:
        """Sends SIGKILL to a process, and sees the kubelet start another in its place."""
        name = self.pods(role)[0]["metadata"]["name"]

        def restarts() -> int:
            return int(self.kubectl.get("pod", name)["status"]["containerStatuses"][0]["restartCount"])

        before = restarts()
        run(TESTBED, "kill", self.kubectl.namespace, name)
        assert wait_for(f"{name} to restart", lambda: restarts() - before) == 1

    def events(self) -> list[Json]:
        return self.kubectl.items("events", "--field-selector", "involvedObject.kind=FlinkJob")

    def token(self) -> str:
        secret = self.kubectl.get("secret", f"{self.name}-{self.status()['revision']['hash']}")
        return base64.b64decode(secret["data"]["token"]).decode()

    def rest(self, path: str, token: str | None = None) -> Json:
        address = self.pods("jobmanager")[0]["status"]["podIP"]
        headers = {"Authorization": f"Bearer {token or self.token()}"}
        request = urllib.request.Request(f"http://{address}:8081{path}", headers=headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as reply:
            return dict(json.load(reply))

    def last_checkpoint(self) -> int:
        checkpoints = self.rest(f"/jobs/{self.status()['jobStatus']['jobId']}/checkpoints")
        return int(checkpoints["latest"]["completed"]["id"])
