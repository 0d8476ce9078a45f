import email.utils
import time

import pytest

from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError
from orchestrator.kube.replies import api_error
from orchestrator.kube.retry import backoff


def test_paths_quote_names():
    roles = ApiType("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", namespaced=False)
    assert roles.path("ignored", "a b?c#d") == "/apis/rbac.authorization.k8s.io/v1/clusterroles/a%20b%3Fc%23d"
    assert ApiType("", "v1", "Pod", "pods").path("shop") == "/api/v1/namespaces/shop/pods"


def test_an_error_is_one_printable_line():
    assert str(ApiError(403, "Forbidden", "no\n\x1b[2Jway")) == "no [2Jway (403 Forbidden)"


def test_a_proxy_page_is_not_quoted_and_names_no_object():
    error = api_error(404, "Not Found", b"<p>Authorization: Bearer abc</p>", None)
    assert (str(error), error.name, error.transient) == ("HTTP 404 Not Found", "", False)


@pytest.mark.parametrize(("header", "seconds"), [("3", 3), ("86400", 60), ("soon", None), (None, None)])
def test_retry_after_in_seconds(header, seconds):
    assert api_error(429, "", b"", header).retry_after == seconds


def test_retry_after_as_a_date():
    assert 20 < api_error(503, "", b"", email.utils.formatdate(time.time() + 30, usegmt=True)).retry_after <= 30


def test_backoff_is_jittered_bounded_and_never_sooner_than_asked():
    waits = {backoff(10_000, ApiError(429, "", "", 3), longest=2) for _ in range(20)}
    assert len(waits) > 1
    assert all(4 <= wait <= 5 for wait in waits)
