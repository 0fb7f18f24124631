import pytest

from streamhier.encoder.files import find_encoder
from streamhier.encoder.hub import HubError
from tests.helpers.encoders import NAME


@pytest.fixture(scope="session")
def files():
    try:
        return find_encoder(NAME)
    except HubError as error:
        pytest.skip(str(error))
