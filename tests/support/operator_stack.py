"""An operator as a chart would install it, with one custom resource. Nothing in it mentions Unwind."""

from dataclasses import dataclass

import yaml

from tests.support import manifests as m

PROGRAM = "widget-operator"
CREDENTIALS = "cloud-credentials"


@dataclass(frozen=True)
class OperatorStack:
    """Manifests only. `tests.support.running_operator` installs and runs them."""

    namespace: str
    group: str  # give each stack on a shared plane its own

    @property
    def api_version(self):
        return f"{self.group}/v1"

    @property
    def finalizer(self):
        return f"{self.group}/cleanup"

    @property
    def crd(self):
        return m.crd(self.group, "Widget")

    @property
    def account(self):
        return m.service_account(PROGRAM, self.namespace)

    @property
    def role(self):
        role = m.role(self.group, groups=[self.group], resources=["widgets"], verbs=["get", "list", "watch", "patch"])
        role["rules"] += [
            {"apiGroups": [self.group], "resources": ["widgets/status"], "verbs": ["patch"]},
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]},
        ]
        return role

    @property
    def binding(self):
        return m.binding(self.role, self.account)

    @property
    def deployment(self):
        return m.deployment(PROGRAM, self.namespace, pod_spec={"serviceAccountName": PROGRAM})

    def credentials(self, namespace=None):
        """No spec names it: the operator looks for it by name, beside each Widget."""
        return m.secret(CREDENTIALS, namespace or self.namespace, {"token": "open-sesame"})

    def widget(self, name="widget", namespace=None, **options):
        return m.manifest(self.api_version, "Widget", name, namespace or self.namespace, **{"spec": {}, **options})

    @property
    def operator(self):
        """Everything but the CRD and the Widgets, in an order that installs."""
        return [self.account, self.role, self.binding, self.credentials(), self.deployment]

    def write_chart(self, folder):
        """A Helm chart of the CRD and the operator, and of one Widget when `widget` is set to true."""
        (folder / "templates").mkdir(parents=True)
        (folder / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "widgets", "version": "1.0.0"}))
        (folder / "templates/operator.yaml").write_text(yaml.safe_dump_all([self.crd, *self.operator]))
        widget = f"{{{{ if .Values.widget }}}}\n{yaml.safe_dump(self.widget())}{{{{ end }}}}\n"
        (folder / "templates/widget.yaml").write_text(widget)
        return folder
