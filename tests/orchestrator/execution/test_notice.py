import time

import pytest

from orchestrator.execution import notice
from tests.cluster.metadata import metadata_service
from tests.services import free_port, wait_until


@pytest.fixture
def service(monkeypatch):
    with metadata_service() as service:
        monkeypatch.setenv(notice.SPOT_METADATA, service.address)
        monkeypatch.setattr(notice, "ASK_SECONDS", 0.01)
        yield service


@pytest.mark.parametrize("meanwhile", [404, 500])
def test_it_acts_once_and_only_at_a_notice(service, monkeypatch, meanwhile):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")  # a proxy cannot reach the service
    service.otherwise, acted = meanwhile, []
    notice.on_spot_notice(acted.append)
    wait_until(lambda: service.asked > 3)
    assert not acted
    service.notice = True
    assert wait_until(lambda: acted) == [notice.GRACE_SECONDS]
    time.sleep(20 * notice.ASK_SECONDS)
    assert acted == [notice.GRACE_SECONDS]


def test_a_notice_already_out_is_acted_on_before_returning(service):
    service.notice, acted = True, []
    notice.on_spot_notice(acted.append)
    assert acted


def test_nothing_is_asked_unless_the_cluster_file_says_where(monkeypatch):
    monkeypatch.delenv(notice.SPOT_METADATA, raising=False)
    monkeypatch.setattr(notice, "_is_given", lambda _: pytest.fail("it asked"))
    notice.on_spot_notice(pytest.fail)
