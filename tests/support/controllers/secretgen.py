"""secretgen-controller, which generates Secrets and copies them between Namespaces. It uses no finalizer."""

import secrets
from typing import ClassVar

from orchestrator.sandbox.cloud import RETRY_SECONDS
from tests.support import manifests as m
from tests.support.controllers.base import Installation
from tests.support.sandbox.controller import Controller, terminating

PASSWORD = ("secretgen.k14s.io/v1alpha1", "Password")
EXPORT = ("secretgen.carvel.dev/v1alpha1", "SecretExport")
IMPORT = ("secretgen.carvel.dev/v1alpha1", "SecretImport")

_NAME = "secretgen-controller"


class SecretgenController(Installation):
    PROGRAMS = (_NAME,)
    RULES: ClassVar = {"": ["secrets", "namespaces"], "secretgen.k14s.io": ["*"], "secretgen.carvel.dev": ["*"]}
    KINDS = (PASSWORD, EXPORT, IMPORT)

    def _start_program(self, pod):
        pod.start(_NAME, "--metrics-bind-address=0")

    def _stand_ins(self, api):
        yield Controller(api, *PASSWORD, lambda password: _generate(api, password))
        yield Controller(api, *IMPORT, lambda request: _copy(api, request))


def _secret_of(owner, values=None):
    return m.secret(owner["metadata"]["name"], owner["metadata"]["namespace"], values, owner=owner, controller=True)


def _generate(api, password):
    """A Password that finds no Secret gets a new value. One that finds a Secret leaves it as it is."""
    if not terminating(password) and not api.find(_secret_of(password)):
        secret = _secret_of(password, {"password": secrets.token_hex()}) | {"type": "kubernetes.io/basic-auth"}
        api.request("POST", f"{api.path(secret).rpartition('/')[0]}?fieldManager={_NAME}", secret)


def _copy(api, request):
    """The copy is deleted as soon as the export or its Secret is gone."""
    if not (request := api.find(request)) or terminating(request):
        return None
    source = (request["metadata"]["name"], request["spec"]["fromNamespace"])
    export, original = api.find(m.named(*EXPORT, *source)), api.find(m.secret(*source))
    if export and original and export["spec"]["toNamespace"] == request["metadata"]["namespace"]:
        api.apply(_secret_of(request) | {"data": original["data"], "type": original["type"]}, _NAME)
    elif copy := api.find(_secret_of(request)):
        api.delete(copy)
    return RETRY_SECONDS
