"""A client of the daemon's HTTP side. It holds every API reply to the OpenAPI document, and keeps all that it read."""

import json
import re
import urllib.error
import urllib.request
from urllib.parse import urlencode

from jsonschema import Draft202012Validator
from prometheus_client.parser import text_string_to_metric_families

from tests.support import manifests as m
from tests.support import wait_for


def grant_token(hub, namespace):
    """A ServiceAccount's token that may list Teardowns and do nothing else, and the binding that lets it."""
    account = hub.api.create(m.service_account(m.unique("viewer"), namespace))
    role = hub.api.create(m.role(m.unique(), groups=["unwind.dev"], resources=["teardowns"], verbs=["list"]))
    binding = hub.api.create(m.binding(role, account))
    token = hub.service_account_token(namespace, account["metadata"]["name"])
    review = {"spec": {"resourceAttributes": {"verb": "list", "group": "unwind.dev", "resource": "teardowns"}}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    wait_for(lambda: hub.client(token=token).request("POST", path, review)["status"]["allowed"], "the binding")
    return token, binding


class Reader:
    def __init__(self, url, token="", tls=None):
        self.url, self.token, self.transcript, self.visited = url, token, [], set()
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )
        self.document = json.loads(self.text("/openapi.json"))

    def open(self, path, token=None, method="GET", **query):
        token = self.token if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(query)}", headers=headers, method=method)
        try:
            return self._opener.open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            return refusal

    def text(self, path):
        with self.open(path, token="") as response:
            assert response.status == 200
            return response.read().decode()

    def get(self, path, expect=200, token=None, **query):
        with self.open(f"/api/v1/{path}", token, **query) as response:
            self.transcript.append(body := response.read().decode())
        assert response.status == expect, body
        described = self._operation(path)["responses"][str(expect)]
        if "$ref" in described:
            described = self.document["components"]["responses"][described["$ref"].rpartition("/")[2]]
        return self._checked(described["content"][response.headers.get_content_type()]["schema"], body)

    def pages(self, path, **query):
        pages = [self.get(path, **query)]
        while pages[-1]["continue"]:
            pages.append(self.get(path, **query, **{"continue": pages[-1]["continue"]}))
        return pages

    def events(self, **query):
        """Opens the stream now. Yields each event's name and data until the daemon ends it."""
        response = self.open("/api/v1/events", **query)
        assert response.status == 200
        schemas = self._operation("events")["responses"]["200"]["content"][response.headers["Content-Type"]]["x-events"]

        def read():
            with response:
                for line in response:
                    if line.startswith(b"event: "):
                        name, data = line[7:-1].decode(), next(response).decode().removeprefix("data: ")
                        self.transcript.append(data)
                        yield name, self._checked(schemas[name], data)

        return read()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        samples = (s for family in text_string_to_metric_families(self.text("/metrics")) for s in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def _operation(self, path):
        (template,) = (
            t for t in self.document["paths"] if re.fullmatch(t.replace("{name}", "[^/]+"), f"/api/v1/{path}")
        )
        self.visited.add(template)
        return self.document["paths"][template]["get"]

    def _checked(self, schema, text):
        value = json.loads(text)
        Draft202012Validator({**schema, "components": self.document["components"]}).validate(value)
        return value
