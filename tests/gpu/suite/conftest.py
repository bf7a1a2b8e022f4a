import gc
import os

import pytest

from bench.gpu.kit import Trust
from pydecode._devices.cuda import device_count
from pydecode._devices.cuda.gpu import get_gpu
from tests.gpu.standin import Control
from tests.gpu.suite.consumer import open_consumer
from tests.gpu.suite.helpers import ON_HARDWARE


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test`")
    # A test that meant NVDEC must not pass on the fallback.
    config.addinivalue_line("filterwarnings", "error:pydecode decode:RuntimeWarning")


@pytest.fixture(autouse=True)
def breaches(tmp_path_factory, monkeypatch):
    """Fail the test if the stand-in logs a breach, in this process or a child."""
    log = tmp_path_factory.getbasetemp() / f"breaches-{os.getpid()}"
    log.write_text("")
    os.environ["STANDIN_BREACHES"] = str(log)
    monkeypatch.delenv("PYDECODE_NVDEC_CODECS", raising=False)
    monkeypatch.delenv("PYDECODE_NVDEC_SKIP", raising=False)
    yield log
    assert not log.read_text()
    assert ON_HARDWARE or Control()["context depth"] == Control()["capture mode"] == 0


@pytest.fixture(autouse=True)
def trust():
    """The self-check would add to every count, and hide what the other tests look for."""
    for number in range(device_count()):
        get_gpu(number).verdicts.known = Trust()


@pytest.fixture
def driver():
    """The stand-in's controls, with nothing left over from other tests."""
    if ON_HARDWARE:
        pytest.skip("needs the stand-in")
    gc.collect()
    for number in range(device_count()):
        get_gpu(number).trim()
    control = Control()
    yield control
    control.reset()


# Where another release of the driver may differ from those that the stand-in follows.
OTHER_BEHAVIOURS = (
    *("offers leading pictures", "drops RASL pictures", "displays repeats", "exact areas"),
    *("lowest surface", "invented matrix", "slow engines", "late displays"),
)


@pytest.fixture(params=["as observed", "otherwise"])
def either_driver(request):
    if request.param == "otherwise":
        control = request.getfixturevalue("driver")
        for name in OTHER_BEHAVIOURS:
            control[name] = 1


@pytest.fixture
def consumer():
    with open_consumer() as opened:
        yield opened


@pytest.fixture
def any_size():
    """Much of the corpus is below NVDEC's minimum size, which the stand-in can waive."""
    if ON_HARDWARE:
        yield
        return
    control = Control()
    for waived in (1, 0):
        control["no minimum size"] = waived
        for number in range(device_count()):
            get_gpu(number).sessions.known_limits.clear()
        if waived:
            yield
