"""Two everyday applications, as manifests."""

from tests.support import manifests as m

# Each service, and those that it calls.
_SHOP = {
    "load": ["frontend"],
    "frontend": ["catalog", "currency", "cart", "recommendation", "shipping", "checkout", "ads"],
    "checkout": ["catalog", "shipping", "payment", "email", "currency", "cart"],
    "recommendation": ["catalog"],
    "cart": ["redis"],
    **{name: [] for name in ("catalog", "currency", "shipping", "payment", "email", "ads", "redis")},
}


def shop(ns):
    """35 objects: 12 Deployments that find each other through their environment, their Services and accounts."""
    objects = [m.service("frontend-external", ns, "frontend")]
    for name, callees in _SHOP.items():
        env = [{"name": f"{callee.upper()}_ADDR", "value": f"{callee}:80"} for callee in callees]
        spec = {"containers": [{"name": "main", "image": "example.invalid/none", "env": env}]}
        if name != "redis":
            objects.append(m.service_account(name, ns))
            spec["serviceAccountName"] = name
        if name != "load":
            objects.append(m.service(name, ns, name))
        objects.append(m.deployment(name, ns, pod_spec=spec))
    return objects


def monitoring(ns):
    """Six workloads, each with its settings, credentials, Service, account and Role."""
    objects = []
    for name in ("operator", "metrics", "alerts", "dashboards", "state", "adapter"):
        account, role = m.service_account(name, ns), m.role(name, ns, groups=[""], resources=["pods"], verbs=["list"])
        volumes = [{"name": "settings", "configMap": {"name": name}}, {"name": "keys", "secret": {"secretName": name}}]
        workload = m.statefulset if name in ("metrics", "alerts") else m.deployment
        objects += [account, role, m.binding(role, account), m.configmap(name, ns), m.secret(name, ns)]
        objects += [m.service(name, ns, name), workload(name, ns, 2, {"serviceAccountName": name, "volumes": volumes})]
    return objects
