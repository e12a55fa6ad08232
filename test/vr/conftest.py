import pytest
from headsets import chromium


@pytest.fixture(scope="module")  # no longer, since no other event loop can run beside Playwright's
def browser():
    with chromium() as browser:
        yield browser
