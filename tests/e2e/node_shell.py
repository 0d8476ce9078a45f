"""The tests' witness: a Pod that sees the node's processes, and a folder on its disk in which workloads keep a log."""

from tests.support import manifests as m

FOLDER = "/var/lib/unwind-e2e"
# A shell runs a trap only between commands, so it waits for a child.
IDLE = "sleep infinity & wait"


class NodeShell:
    def __init__(self, cluster, namespace):
        self._cluster = cluster
        self._namespace = namespace
        spec = self.pod_spec(f"trap exit TERM; {IDLE}") | {"hostPID": True}
        cluster.create(m.pod("shell", namespace, spec))
        cluster.wait("condition=Ready", "-n", namespace, "pod/shell")
        self.name = cluster.get("-n", namespace, "pod/shell")["spec"]["nodeName"]

    def run(self, script):
        return self._cluster.kubectl("exec", "-n", self._namespace, "shell", "--", "sh", "-ec", script).stdout

    def log(self, namespace):
        """Return the lines that a namespace's containers have written with `log`, in order."""
        return self.run(f"touch {FOLDER}/{namespace}.log; cat {FOLDER}/{namespace}.log").splitlines()

    def signal(self, name, pod):
        """Send a signal to a Pod's process, from outside its container."""
        container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        self.run(f"kill -{name} $(grep -ls {container} /proc/[0-9]*/cgroup | cut -d/ -f3)")

    def pod_spec(self, script):
        """Run a script that can call `log TEXT`. The project's image has a shell, so no other image is needed."""
        container = {
            "name": "main",
            "image": self._cluster.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", f'log() {{ echo "$*" >> {FOLDER}/$NAMESPACE.log; }}; {script}'],
            "env": [{"name": "NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
            "securityContext": {"runAsUser": 0},
            "volumeMounts": [{"name": "node", "mountPath": FOLDER}],
        }
        volume = {"name": "node", "hostPath": {"path": FOLDER, "type": "DirectoryOrCreate"}}
        return {"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 120}
